import { createHash } from "node:crypto";

/** @typedef {Record<string, unknown>} JSONObject */

const MAX_DEPTH = 200;
const NOT_TEXT = /[\p{Surrogate}\p{Noncharacter_Code_Point}]/u;
const TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"|[{}[\]:]/g;

/** Returns a value's canonical JSON (RFC 8785). Members that are undefined are left out. @param {unknown} value @returns {string} */
export function canonical(value) {
  if (Array.isArray(value)) return `[${value.map((item) => canonical(item)).join(",")}]`;
  if (typeof value === "object" && value !== null) {
    const members = Object.entries(value).filter(([, v]) => v !== undefined);
    members.sort(([a], [b]) => (a < b ? -1 : 1));
    return `{${members.map(([name, v]) => `${canonical(name)}:${canonical(v)}`).join(",")}}`;
  }
  if (typeof value === "string" && NOT_TEXT.test(value)) throw new Error("a string holds a lone surrogate or a noncharacter");
  if (typeof value === "string" || typeof value === "boolean" || value === null || Number.isFinite(value)) return JSON.stringify(value);
  throw new Error(`JSON cannot hold ${String(value)}`);
}

/**
 * Yields each member's name in a JSON text, with its object's names so far, its depth, and where its colon ends.
 * @param {string} text
 */
export function* membersOf(text) {
  /** @type {Set<string>[]} */
  const open = [];
  let last = "";
  for (const { 0: token, index } of text.matchAll(TOKEN)) {
    if (token === "{" || token === "[") {
      if (open.push(new Set()) > MAX_DEPTH) throw new Error(`it is nested over ${MAX_DEPTH} deep`);
    } else if (token === "}" || token === "]") {
      open.pop();
    } else if (token === ":") {
      const name = /** @type {string} */ (JSON.parse(last));
      const earlier = open[open.length - 1];
      yield { name, earlier, depth: open.length, end: index + 1 };
      earlier.add(name);
    }
    last = token;
  }
}

/** Reads I-JSON, which no two readers take differently. @param {Uint8Array} bytes @returns {unknown} */
export function parse(bytes) {
  const text = new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  const value = JSON.parse(text);
  for (const { name, earlier } of membersOf(text)) {
    if (earlier.has(name)) throw new Error(`the member ${JSON.stringify(name)} is given twice`);
  }
  canonical(value); // for its checks of strings and numbers
  return value;
}

/** @param {...(string | Uint8Array)} parts */
export const sha256 = (...parts) => parts.reduce((hash, part) => hash.update(part), createHash("sha256")).digest();

/** @param {string | Uint8Array} data */
export const digestBytes = (data) => `sha256:${sha256(data).toString("hex")}`;

/** Returns the digest of a value's canonical JSON. @param {unknown} value */
export const digest = (value) => digestBytes(canonical(value));

/** @param {unknown} text */
export const isDigest = (text) => typeof text === "string" && /^sha256:[0-9a-f]{64}$/.test(text);
