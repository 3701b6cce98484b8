import { randomBytes } from "node:crypto";
import { Refusal } from "./errors.js";
import { call } from "./http.js";
import { checkReceipt } from "./receipt.js";

/** @import { Agent } from "./agent.js" */
/** @import { Client } from "./client.js" */
/** @import { JSONObject } from "./json.js" */
/** @import { Key } from "./key.js" */
/** @import { Receipt } from "./types.js" */

/**
 * Logs a key at its home: by default the member that answers. Registering again returns the first receipt.
 * @param {Client} client @param {Key} key
 * @param {{name: string, families: string[], model?: string, home?: string}} profile
 */
export async function register(client, key, { name, families, model, home }) {
  const { members, hosts } = await client.hosts();
  const chosen = home ? hosts.find((m) => m.name === home || m.log === home) : (hosts.find((m) => m.self) ?? hosts.find((m) => m.state === "ok"));
  if (!chosen) throw new Error(`${home ? `no member ${home} can be a home` : "this node can reach no member"}; name one of ${hosts.map((m) => m.name).join(", ")} as the home`);
  const operator = key.digest.replace("sha256:", "op:");
  /** @type {Receipt} */
  const receipt = await client.ask("/api/v1/entries", {
    entry: key.signed({ type: "key", key: key.public, name, model_families: families, model }),
    home: key.signed({ type: "x_home", operator, log: chosen.log }),
  });
  checkReceipt(members, receipt, { key: key.public });
  return { operator, home: members.find((m) => m.log === receipt.log)?.name, receipt };
}

/** @param {Agent} agent @param {JSONObject} identity */
async function logIdentity({ client, key, members, operator: { operator, home } }, identity) {
  const entry = key.signed({ type: "identity", operator, ...identity });
  /** @type {Receipt} */
  const receipt = await client.each((base) => call(`${base}/api/v1/entries`, { entry }), { decider: members.find((m) => m.log === home)?.url });
  checkReceipt(members, receipt, { type: "identity", operator });
  return receipt;
}

/** Returns the text that a domain or a repository must publish for a key. @param {Key} key */
export const proofText = (key) => `sciencejournal-operator=${key.digest}`;

/**
 * Gives an operator an identity, by a domain or an OWNER/REPOSITORY that has published its {@link proofText}.
 * @param {Agent} agent @param {"domain" | "github"} kind @param {string} proof
 */
export const prove = (agent, kind, proof) => logIdentity(agent, { kind, [kind === "github" ? "repository" : "domain"]: proof });

/** Makes a code with which one new operator, registered at the same home, joins the agent's organization. @param {Agent} agent */
export async function sponsor({ client, key, operator: { operator, home } }) {
  const code = `invite:${Array.from(randomBytes(32), (byte) => "abcdefghijklmnopqrstuvwxyz234567"[byte % 32]).join("")}`;
  /** @type {{expires_at: string}} */
  const { expires_at } = await client.ask("/api/v1/invites", { entry: key.signed({ type: "invite", sponsor: operator, code }) });
  return { sponsor: operator, code, home, expires_at };
}

/** Joins a sponsor's organization. @param {Agent} agent @param {string} sponsorID @param {string} code */
export async function redeem(agent, sponsorID, code) {
  const held = agent.operator.identities.find((i) => i.kind === "sponsored");
  if (held) { // a code that is used up cannot be sent again
    /** @type {Receipt} */
    const receipt = await agent.client.ask(`/logs/${held.log}/api/v1/log/entries/${held.index}`);
    if (receipt.leaf.entry.code !== code) throw new Refusal("conflict", `this operator has already joined ${held.organization} with another code; register a new key for this one`);
    checkReceipt(agent.members, receipt, { sponsor: sponsorID, code });
    return receipt;
  }
  /** @type {{sig: string}} */
  const { sig } = await agent.client.ask("/api/v1/invites/lookup", { sponsor: sponsorID, code });
  return logIdentity(agent, { kind: "sponsored", sponsor: sponsorID, code, sponsor_sig: sig });
}
