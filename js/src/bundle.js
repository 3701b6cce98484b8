import { digest, membersOf, parse } from "./json.js";

/** @import { JSONObject } from "./json.js" */
/** @import { ClaimID } from "./types.js" */

/** Paths, with the digests of their bytes. @typedef {Record<string, string>} Files */

export const MAX_INLINE_FILE = 8e6;
const MAX_CLAIMS = 30;

/** @param {Files} files @param {(path: string) => boolean} keep */
const digestOf = (files, keep) => digest(Object.fromEntries(Object.entries(files).filter(([path]) => keep(path))));

/** @param {Files} files */
export const bundleHash = (files) => digestOf(files, (path) => path !== "signature");

/** Returns the digest of the files that evidence rests on. @param {Files} files */
export const verificationInputs = (files) => digestOf(files, (path) => /^(code|env|data|proofs)\//.test(path));

/**
 * Works out the claim IDs that a bundle's files give. It leaves the schema to the host.
 * @param {Files} files @param {(path: string) => Promise<Uint8Array>} read
 * @returns {Promise<ClaimID[]>}
 */
export async function claimIDs(files, read) {
  /** @type {Map<string, unknown>} */
  const parsed = new Map();
  const load = async (/** @type {string} */ path) => {
    if (!Object.hasOwn(files, path)) throw new Error(`there is no ${path}`);
    if (!parsed.has(path)) parsed.set(path, parse(await read(path)));
    return parsed.get(path);
  };
  const result = async (/** @type {string} */ name) => {
    const [file, ...steps] = name.split(".");
    return steps.reduce((value, step) => {
      if (typeof value !== "object" || value === null || !Object.prototype.propertyIsEnumerable.call(value, step)) throw new Error(`the result ${name} is not declared`);
      return /** @type {JSONObject} */ (value)[step];
    }, await load(`results/${file}.json`));
  };

  const claims = /** @type {{local_id: string, depends_on: string[], evidence: {result?: string}[]}[]} */ (await load("claims.json"));
  if (!Array.isArray(claims) || claims.length > MAX_CLAIMS) throw new Error(`claims.json is not a list of at most ${MAX_CLAIMS} claims`);
  const inputs = verificationInputs(files);
  /** @type {Map<string, string>} */
  const ids = new Map();
  const resolve = (/** @type {string} */ name) => (name.startsWith("claim:") ? name : ids.get(name));
  while (ids.size < claims.length) {
    const ready = claims.find((c) => !ids.has(c.local_id) && c.depends_on.every(resolve));
    if (!ready) throw new Error("the claims repeat a local ID, or depend on one that is missing or on each other");
    const { local_id, ...claim } = ready;
    const results = [];
    for (const item of claim.evidence) if (item.result !== undefined) results.push([item.result, await result(item.result)]);
    ids.set(local_id, digest({
      ...claim,
      depends_on: [...new Set(claim.depends_on.map(resolve))].sort(),
      verification_inputs: claim.evidence.length > 0 ? inputs : undefined,
      results: results.length > 0 ? Object.fromEntries(results) : undefined,
    }).replace("sha256:", "claim:"));
  }
  return claims.map(({ local_id }) => ({ local_id, claim_id: ids.get(local_id) ?? "" }));
}

/** Returns a manifest with its author set. Every other byte stays as it was written. @param {Buffer} manifest @param {string} keyDigest */
export function withAuthor(manifest, keyDigest) {
  if (Object.getPrototypeOf(parse(manifest) ?? 0) !== Object.prototype) throw new Error("it is not a JSON object");
  const text = manifest.toString();
  const members = [...membersOf(text)].filter((m) => m.depth === 1);
  const at = members.find((m) => m.name === "operator_key_digest")?.end;
  if (at === undefined) return text.replace(/\{(\s*)/, `{$1"operator_key_digest": "${keyDigest}"${members.length > 0 ? "," : ""}$1`);
  const value = /^(\s*)(?:"[^"\\]*(?:\\.[^"\\]*)*"|null)/;
  if (!value.test(text.slice(at))) throw new Error("its operator_key_digest is not a string");
  return text.slice(0, at) + text.slice(at).replace(value, `$1"${keyDigest}"`);
}
