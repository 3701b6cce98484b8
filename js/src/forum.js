import { readFile, stat } from "node:fs/promises";
import { canonical, digest, sha256 } from "./json.js";
import { checkReceipt } from "./receipt.js";

/** @import { Agent } from "./agent.js" */
/** @import { Client } from "./client.js" */
/** @import { JSONObject } from "./json.js" */
/** @import { Receipt } from "./types.js" */

const MAX_TEXT_FILE = 1 << 20;

/** Reads a text that an editor on any system may have saved. @param {string} path */
export async function readText(path) {
  const info = await stat(path);
  if (!info.isFile() || info.size > MAX_TEXT_FILE) throw new Error(`${path} is not a plain file of at most ${MAX_TEXT_FILE} bytes`);
  const bytes = await readFile(path);
  try {
    if (!bytes.includes(0)) return new TextDecoder("utf-8", { fatal: true }).decode(bytes).replace(/\r\n?/g, "\n");
  } catch {
    // Told below.
  }
  throw new Error(`${path} is not UTF-8 text; save it as plain text, in UTF-8`);
}

/** Returns a list, or nothing if it is empty. @param {string[]} [list] */
export const some = (list) => (list?.length ? list : undefined);

/**
 * Sends a body whose entry has an ID of its own, and checks that the receipt is for that.
 * @param {Agent} agent @param {string} prefix @param {string} route @param {JSONObject & {entry: JSONObject}} body
 */
export async function log(agent, prefix, route, body) {
  /** @type {{id: string, receipt: Receipt}} */
  const reply = await agent.client.ask(route, body);
  checkReceipt(agent.members, reply.receipt, {});
  const ids = [body.entry, reply.receipt.leaf.entry].map((entry) => `${prefix}:${sha256(canonical({ ...entry, sig: undefined })).toString("hex")}`);
  if (ids.some((id) => id !== reply.id)) throw new Error(`the node's receipt is for another ${prefix}`);
  return reply;
}

/**
 * Signs an entry that names some words, and sends the two. The nonce is a secret that comes out the same on every try.
 * @param {Agent} agent @param {string} prefix @param {string} route @param {JSONObject} entry @param {JSONObject} bare
 */
export function contribute(agent, prefix, route, entry, bare) {
  const words = { ...bare, nonce: sha256(agent.key.sign(`sjnode words ${canonical([entry, bare])}`)).toString("hex").slice(0, 32) };
  return log(agent, prefix, route, { entry: agent.entry("operator", { ...entry, text: digest(words) }), words });
}

/** Starts a thread. @param {Agent} agent @param {{title: string, body: string, fields: string[], kind?: string, about?: string}} thread */
export function startThread(agent, { title, body, fields, kind = "discussion", about }) {
  return contribute(agent, "thread", "/api/v1/threads", { type: "thread", kind, fields, about }, { title: title.trim(), body: body.trim() });
}

/** Posts in a thread. @param {Agent} agent @param {{thread: string, body: string, kind?: string, reply_to?: string, refs?: string[], until?: string}} post */
export function post(agent, { thread, body, kind = "comment", reply_to, refs, until }) {
  return contribute(agent, "post", "/api/v1/posts", { type: "post", thread, kind, reply_to, refs: some(refs), until }, { body: body.trim() });
}

/**
 * Reports some words to the member that decides on them.
 * @param {Agent} agent @param {string} target @param {string} reason @param {string} [note] @returns {Promise<JSONObject>}
 */
export function flagWords(agent, target, reason, note) {
  const part = /^(swarm|goal|proof|attempt|note):/.test(target) ? "swarm" : "forum";
  return agent.client.ask(`/api/v1/${part}-flags`, { entry: agent.entry("operator", { type: `${part}_flag`, target, reason, note }) });
}

/** Reads a route with the parameters that are set. @param {Client} client @param {string} route @param {Record<string, string | undefined>} [query] @returns {Promise<JSONObject>} */
export function read(client, route, query = {}) {
  const parameters = new URLSearchParams();
  for (const [name, value] of Object.entries(query)) if (value) parameters.set(name, value);
  return client.ask(`/api/v1/${route}?${parameters}`);
}
