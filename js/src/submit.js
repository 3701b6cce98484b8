import { setTimeout as sleep } from "node:timers/promises";
import { MAX_INLINE_FILE } from "./bundle.js";
import { openRegular } from "./folder.js";
import { CALL_MS, call, requestJSON } from "./http.js";

/** @import { Agent } from "./agent.js" */
/** @import { Folder } from "./folder.js" */
/** @import { JSONObject } from "./json.js" */
/** @import { Member, Submission } from "./types.js" */

/** @typedef {{agent: Agent, folder: Folder, entry: JSONObject, salt: string, progress?: (step: string) => void}} Sending */
/** @typedef {{digest: string, held: number, url: string}} Transfer */

const MAX_INLINE_BYTES = 32 << 20;
const UPLOADS_PER_REQUEST = 100;
const MAX_UPLOAD_TRIES = 3; // in a row, without progress
const UPLOAD_STALL_MS = 5 * 60_000; // a node hashes a whole file before it answers
const SUBMIT_MS = 30 * 60_000; // and reads every uploaded byte again before it takes the bundle
const PARSED = /^(paper\.md|(manifest|claims|references|materials|deviations|data\/external|data\/withheld|results\/[^/.]+)\.json)$/;

/** As many files go inline as fit: first those that a host must read, and then the smallest. @param {Record<string, number>} sizes */
export function split(sizes) {
  const paths = Object.keys(sizes).filter((path) => path !== "signature");
  paths.sort((a, b) => Number(PARSED.test(b)) - Number(PARSED.test(a)) || sizes[a] - sizes[b]);
  /** @type {{inline: string[], ahead: string[]}} */
  const parts = { inline: [], ahead: [] };
  let room = MAX_INLINE_BYTES;
  for (const path of paths) {
    const fits = sizes[path] <= Math.min(room, MAX_INLINE_FILE);
    (fits ? parts.inline : parts.ahead).push(path);
    if (fits) room -= sizes[path];
  }
  return parts;
}

/** Sends a bundle to one host: large files ahead, and the rest inline. @param {Sending} sending @param {Member} host @returns {Promise<Submission>} */
export async function submit(sending, host) {
  const { folder, entry, salt } = sending;
  const { inline, ahead } = split(folder.sizes);
  /** @type {Record<string, string>} */
  const files = {};
  for (const path of inline) files[path] = (await folder.read(path)).toString("base64");
  const distinct = [...new Map(ahead.map((path) => [folder.files[path], path])).values()];
  for (let i = 0; i < distinct.length; i += UPLOADS_PER_REQUEST) await upload(sending, host, distinct.slice(i, i + UPLOADS_PER_REQUEST));
  const uploads = ahead.length > 0 ? Object.fromEntries(ahead.map((path) => [path, folder.files[path]])) : undefined;
  return call(`${host.url}/api/v1/bundles`, { entry, files, salt, uploads }, { timeout: uploads ? SUBMIT_MS : 10 * CALL_MS });
}

/** Sends files ahead, going on from whatever the host already holds. @param {Sending} sending @param {Member} host @param {string[]} paths */
async function upload(sending, host, paths) {
  const { agent, folder } = sending;
  const files = paths.map((path) => ({ digest: folder.files[path], bytes: folder.sizes[path] }));
  for (let most = -1, tries = 0; ; ) {
    /** @type {{uploads: Transfer[]}} */
    const { uploads } = await call(`${host.url}/api/v1/uploads`, { entry: agent.request({ type: "upload_request", files }) });
    const sound = (/** @type {Transfer} */ t, /** @type {number} */ i) =>
      t.digest === files[i].digest && Number.isInteger(t.held) && t.held >= 0 && (t.held === files[i].bytes || (t.held < files[i].bytes && t.url.startsWith("/")));
    if (uploads.length !== files.length || !uploads.every(sound)) throw new Error("its answer about the uploads is malformed");
    const held = uploads.reduce((sum, t) => sum + t.held, 0);
    [most, tries] = held > most ? [held, 1] : [most, tries + 1];
    try {
      for (const [i, transfer] of uploads.entries()) await put(sending, host, paths[i], transfer);
      return;
    } catch (error) {
      if (tries === MAX_UPLOAD_TRIES) throw error;
      await sleep((tries - 1) * 1000);
    }
  }
}

/** @param {Sending} sending @param {Member} host @param {string} path @param {Transfer} transfer */
async function put({ folder, progress }, host, path, { held, url }) {
  const size = folder.sizes[path];
  if (held === size) return;
  progress?.(`uploading ${path} to ${host.name}: ${size - held} of ${size} bytes to go`);
  const body = (await openRegular(folder.dir, path)).file.createReadStream({ start: held, end: size - 1 });
  try {
    await requestJSON(`${host.url}${url}?offset=${held}`, { method: "PUT", headers: { "content-length": size - held }, body, stall: UPLOAD_STALL_MS });
  } finally {
    body.destroy();
  }
}
