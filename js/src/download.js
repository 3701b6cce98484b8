import { lstat, mkdir, mkdtemp, open, rename, rm } from "node:fs/promises";
import { basename, dirname, join, resolve } from "node:path";
import { bundleHash } from "./bundle.js";
import { Refusal } from "./errors.js";
import { call, fetchFile } from "./http.js";
import { isDigest } from "./json.js";
import { MAX_BUNDLE_BYTES, MAX_FILE_BYTES, checkPaths } from "./paths.js";

/** @import { Client } from "./client.js" */
/** @import { Bundle } from "./types.js" */

const MAX_SIGNATURE_BYTES = 8 << 10; // the one file that a bundle's hash does not cover

/** @param {string} path */
export async function mustBeNew(path) {
  if (await lstat(path).catch(() => undefined)) throw new Error(`${path} exists; give a new name`);
}

/** Has make create a file or a folder, which appears at its path only if make succeeds. @template T @param {string} path @param {(draft: string) => Promise<T>} make */
export async function staged(path, make) {
  const target = resolve(path);
  await mkdir(dirname(target), { recursive: true });
  const staging = await mkdtemp(join(dirname(target), `.${basename(target)}.`));
  try {
    const result = await make(join(staging, "draft"));
    await mustBeNew(path);
    await rename(join(staging, "draft"), target);
    return result;
  } finally {
    await rm(staging, { recursive: true, force: true });
  }
}

/**
 * Writes a file that must not exist, and the folders above it. It returns its size.
 * @param {string} path @param {number} mode @param {(write: (data: string | Uint8Array) => Promise<void>) => Promise<void>} fill
 */
export async function create(path, mode, fill) {
  await mkdir(dirname(path), { recursive: true });
  const file = await open(path, "wx", mode);
  try {
    await fill((data) => file.writeFile(data));
    return (await file.stat()).size;
  } finally {
    await file.close();
  }
}

/** @param {string} base @param {string} digest @param {string} path @param {number} limit */
const save = (base, digest, path, limit) => create(path, 0o644, (write) => fetchFile({ url: `${base}/api/v1/files/${digest}`, digest }, limit, write));

/**
 * Saves a public file at a new path, and returns its size. If a node sends other bytes, it asks the next.
 * @param {Client} client @param {string} digest @param {string} path
 */
export async function downloadFile(client, digest, path) {
  if (!isDigest(digest)) throw new Error('a digest is "sha256:" and 64 lowercase hex digits');
  await mustBeNew(path);
  return client.each((base) => staged(path, (draft) => save(base, digest, draft, MAX_FILE_BYTES)));
}

/**
 * Saves an opened bundle in a new folder, and returns its files' digests. The paths must hash
 * to the bundle's hash and each file to its digest, or it asks the next node.
 * @param {Client} client @param {string} hash @param {string} dir
 */
export async function downloadBundle(client, hash, dir) {
  await mustBeNew(dir);
  return client.each(async (base) => {
    /** @type {Bundle} */
    const { files, files_state, withdrawn } = await call(`${base}/api/v1/bundles/${encodeURIComponent(hash)}`);
    if (withdrawn) throw new Refusal("not_found", `the bundle was withdrawn (${withdrawn}), and every member has erased its files`);
    if (files_state !== "complete") throw new Error(`the bundle's files are ${files_state} at ${base}`);
    if (checkPaths(Object.keys(files)).length > 0 || !Object.values(files).every(isDigest) || bundleHash(files) !== hash) {
      throw new Error(`${base} lists files that are not this bundle's`);
    }
    await staged(dir, async (draft) => {
      let room = MAX_BUNDLE_BYTES + (64 << 20); // with those that went inline
      for (const [path, digest] of Object.entries(files)) {
        room -= await save(base, digest, join(draft, path), Math.min(room, path === "signature" ? MAX_SIGNATURE_BYTES : MAX_FILE_BYTES));
      }
    });
    return files;
  });
}
