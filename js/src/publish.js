import { roundsAt } from "./account.js";
import { bundleHash } from "./bundle.js";
import { Refusal, combined, isFinal, messageOf, refuseIssues, refused } from "./errors.js";
import { loadFolder } from "./folder.js";
import { call } from "./http.js";
import { digest, parse, sha256 } from "./json.js";
import { verify } from "./key.js";
import { checkReceipt, commitment } from "./receipt.js";
import { shuffled } from "./shuffle.js";
import { submit } from "./submit.js";

/** @import { Agent } from "./agent.js" */
/** @import { Folder } from "./folder.js" */
/** @import { JSONObject } from "./json.js" */
/** @import { Key } from "./key.js" */
/** @import { Bundle, Member, Prices, Receipt, Submission } from "./types.js" */

const LODGE_MS = 5000;
const MAX_TRIES = 5; // members that are tried, for lodging and as hosts

/** Returns a salt that names its host, so that no other member can seal the same commitment first. @param {Buffer} secret @param {string} log */
const saltFor = (secret, log) => secret.toString("hex", 0, 16) + sha256(secret.subarray(0, 16), log).toString("hex", 0, 16);

/** Another member knows the author, so this one does not list its home yet. @param {unknown} error */
const isStranger = (error) => refused(error, "unknown_operator");

/**
 * Signs the bundle in a folder, lodges its commitment with one member and sends it to another,
 * which checks it. The folder is only read, and publishing the same bundle again is harmless.
 * @param {Agent} agent
 * @param {string} dir
 * @param {object} [options]
 * @param {string} [options.host] the name or log ID of the only host to try; by default one is drawn
 * @param {string} [options.salt] that of an earlier try, whose priority this one then keeps
 * @param {(step: string) => void} [options.progress]
 */
export async function publish(agent, dir, options = {}) {
  if (options.salt !== undefined && !/^[0-9a-f]{64}$/.test(options.salt)) throw new Error("a salt is 64 lowercase hex digits");
  const folder = await loadFolder(dir);
  const manifest = await readManifest(folder, agent.key);
  const hash = bundleHash(folder.files);
  const entry = await signedEntry(folder, agent.key, hash);
  const order = hostOrder(agent, hash, options);
  // A deterministic signature of something that is never sent is a secret that the author can always work out again.
  const salt = options.salt ?? saltFor(sha256(agent.key.sign(`sjnode salt ${hash}`)), order[0].log);

  const notices = [...folder.notices];
  const lodged = await lodge(agent, order.slice(1), commitment(entry, salt)).catch((error) => {
    notices.push(`the commitment was not lodged with a second member: ${messageOf(error)}`);
    return null;
  });
  // The member with the lodging is the last resort, so that two logs hold the commitment.
  let hosts = options.host ? [order[0]] : order.sort((a, b) => Number(a.log === lodged?.log) - Number(b.log === lodged?.log));
  /** @type {unknown[]} */
  const failures = [];
  for (let host; (host = hosts.shift()); ) {
    try {
      const reply = await submit({ agent, folder, entry, salt, progress: options.progress }, host);
      const ours = await confirm(agent.members, host, reply, entry);
      const sealer = agent.members.find((m) => m.log === reply.receipt.log);
      return { ...reply, bundle: hash, host_name: sealer?.name, lodged: ours && reply.salt === salt ? lodged : null, notices };
    } catch (error) {
      const unpaid = refused(error, "insufficient_credit");
      if (isFinal(error) && !unpaid && !refused(error, "wrong_node") && !isStranger(error)) throw error;
      if (unpaid && !failures.some((f) => refused(f, "insufficient_credit"))) {
        hosts = await affordable(agent, host, hosts, hash, manifest.compute?.gpu ? "gpu" : "cpu");
      }
      const message = `${host.name}: ${messageOf(error)}`;
      failures.push(error instanceof Refusal ? new Refusal(error.code, message, error) : new Error(message));
      notices.push(`passed over the host ${message}`);
    }
  }
  throw combined(failures, `no host took the bundle; to keep its priority, publish it again within a day with the salt ${salt}`);
}

/** @param {Folder} folder @param {Key} key */
async function readManifest(folder, key) {
  const bytes = await folder.read("manifest.json");
  /** @type {{operator_key_digest?: string, compute?: {gpu?: boolean}}} */
  let manifest = {};
  try {
    manifest = Object(parse(bytes));
  } catch (error) {
    refuseIssues("invalid_bundle", "the bundle", [{ file: "manifest.json", message: messageOf(error), remedy: "make it valid JSON" }]);
  }
  if (manifest.operator_key_digest !== key.digest) {
    refuseIssues("invalid_bundle", "the bundle", [{
      file: "manifest.json", path: "/operator_key_digest", message: "this is not the digest of the key that signs", remedy: `write ${key.digest}, as --set-author does`,
    }]);
  }
  return manifest;
}

/** Keeps a good signature that the folder holds, since the commitment depends on it. @param {Folder} folder @param {Key} key @param {string} hash */
async function signedEntry(folder, key, hash) {
  const entry = { type: "bundle", bundle: hash, sig: folder.files.signature && (await folder.read("signature")).toString().trim() };
  return verify(key.public, entry) ? entry : key.signed(entry);
}

/**
 * The order is random to others and the same on every try, so that a sealed bundle
 * that is sent again reaches the host that has it.
 * @param {Agent} agent @param {string} hash @param {{host?: string, salt?: string}} options
 */
function hostOrder({ hosts, key }, hash, { host, salt }) {
  const rank = (/** @type {Member} */ m) => {
    if (m.name === host || m.log === host) return 0;
    if (m.state !== "ok" && m.state !== "behind") return 3;
    return salt && saltFor(Buffer.from(salt, "hex"), m.log) === salt ? 1 : 2;
  };
  const order = shuffled(hosts.filter((m) => m.url), sha256(key.sign(`sjnode hosts ${hash}`))).sort((a, b) => rank(a) - rank(b));
  if (order.length === 0) throw new Error("no member has a public URL; give a member's address as the node");
  if (host && rank(order[0]) > 0) throw new Error(`no member is called ${host}; choose one of ${order.map((m) => m.name).join(", ")}`);
  return order.slice(0, MAX_TRIES);
}

/** Gets a receipt from another member, before the host has seen anything. @param {Agent} agent @param {Member[]} others @param {string} sealed */
async function lodge(agent, others, sealed) {
  const failures = [];
  for (const { url, log } of others) {
    try {
      /** @type {Receipt} */
      const receipt = await call(`${url}/api/v1/commitments`, { entry: agent.request({ type: "lodge_request", commitment: sealed, log }) }, { timeout: LODGE_MS });
      checkReceipt(agent.members, receipt, { commitment: sealed });
      return receipt;
    } catch (error) {
      failures.push(error);
      if (isFinal(error) && !isStranger(error)) break;
    }
  }
  if (failures.length > 0) throw combined(failures);
  return null;
}

/**
 * Throws unless the host's receipt is for this bundle. It returns false if that is
 * under another signature, with which another client had published it.
 * @param {Member[]} members @param {Member} host @param {Submission} reply @param {JSONObject} entry
 */
async function confirm(members, host, { receipt, salt, open }, entry) {
  // The lodging has the same commitment, and binds no host to anything.
  const { type } = receipt.leaf.entry;
  if (type !== "sealed" && type !== "bundle") throw new Error("the node's receipt seals nothing");
  const expected = commitment(entry, salt);
  if (!open || receipt.leaf.entry.commitment === expected) {
    checkReceipt(members, receipt, { commitment: expected });
    return true;
  }
  /** @type {Bundle} */
  const opened = await call(`${host.url}/api/v1/bundles/${entry.bundle}`).catch((error) => {
    throw new Error(`the node's receipt is for another commitment, and the bundle is not seen to be open: ${messageOf(error)}`);
  });
  checkReceipt(members, opened.priority.entry, { bundle: entry.bundle });
  const { leaf } = opened.priority.entry;
  checkReceipt(members, receipt, leaf.sealed ? { commitment: digest({ entry: leaf.entry, salt: leaf.sealed.salt }) } : { bundle: entry.bundle });
  return false;
}

/**
 * Returns the hosts that might take a bundle which its author could not pay for at another. Each
 * try shows one more member the work and its author, so one that would say the same is left out.
 * @param {Agent} agent @param {Member} refuser @param {Member[]} hosts @param {string} hash @param {string} pool
 */
async function affordable(agent, refuser, hosts, hash, pool) {
  for (const host of hosts) { // an earlier try may have had its last free bundle
    if ((await roundsAt(agent, host, hash).catch(() => [])).length > 0) return [host];
  }
  const [dear, ...prices] = await Promise.all([refuser, ...hosts].map((m) => /** @type {Promise<Prices>} */ (call(`${m.url}/api/v1/prices`)).catch(() => undefined)));
  const invited = agent.operator.identities.some((i) => i.kind === "invited");
  const free = hosts.filter((_, i) => invited && (prices[i]?.seed_bundles ?? 0) > 0);
  const cheaper = hosts.filter((_, i) => (prices[i]?.rates[pool] ?? Infinity) < (dear?.rates[pool] ?? 0));
  return [...new Set([...free, ...cheaper])];
}
