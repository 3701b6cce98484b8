import { createHash } from "node:crypto";
import { constants } from "node:fs";
import { open, opendir, stat, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { MAX_INLINE_FILE, withAuthor } from "./bundle.js";
import { Refusal, messageOf, refuseIssues } from "./errors.js";
import { digestBytes } from "./json.js";
import { MAX_BUNDLE_BYTES, MAX_FILES, MAX_FILE_BYTES, checkPaths, layoutFault } from "./paths.js";

/** @import { Files } from "./bundle.js" */
/** @import { Issue } from "./errors.js" */

const MAX_ENTRIES = 10 * MAX_FILES;
const MAX_NOTICES = 100;
export const MAX_EVIDENCE_FILES = 1000;
export const MAX_EVIDENCE_BYTES = 10 << 20;
const CLUTTER = /^(\._.*|\.git|\.ds_store|__macosx|thumbs\.db|desktop\.ini|__pycache__|\.ipynb_checkpoints)$/is;

/**
 * Lists a folder's files without what tools leave there. It follows no link, since all that it lists is published.
 * @param {string} dir @param {(path: string) => Issue | undefined} [fault] keeps it out of a folder that can hold nothing
 */
async function list(dir, fault) {
  if (!(await stat(dir).catch(() => undefined))?.isDirectory()) throw new Error(`${dir} is not a folder`);
  /** @type {{paths: string[], notices: string[], issues: Issue[]}} */
  const { paths, notices, issues } = { paths: [], notices: [], issues: [] };
  const folders = [""];
  let entries = 0;
  for (const prefix of folders) {
    for await (const entry of await opendir(join(dir, prefix))) {
      if (++entries > MAX_ENTRIES) throw new Error(`${dir} holds more than ${MAX_ENTRIES} files and folders; leave out installed packages and build output`);
      const file = prefix + entry.name;
      if (CLUTTER.test(entry.name)) {
        if (notices.length < MAX_NOTICES) notices.push(`left out ${file}`);
      } else if (entry.isDirectory()) {
        const issue = fault?.(`${file}/x`);
        if (issue) issues.push(issue);
        else folders.push(`${file}/`);
      } else if (entry.isFile()) {
        paths.push(file);
      } else {
        issues.push({ file, message: entry.isSymbolicLink() ? "this is a symbolic link" : "this is a pipe, a socket or a device", remedy: "replace it with an ordinary file, or remove it" });
      }
    }
  }
  return { paths: paths.sort(), notices: notices.sort(), issues };
}

/** Neither follows a link nor waits on a pipe, even if the file was swapped since it was listed. @param {string} dir @param {string} path */
export async function openRegular(dir, path) {
  const file = await open(join(dir, path), constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
  const info = await file.stat();
  if (info.isFile()) return { file, size: info.size };
  await file.close();
  throw new Error(`${path} is not an ordinary file`);
}

/** @param {string} dir @param {string} path @param {number} [limit] */
export async function readRegular(dir, path, limit = MAX_INLINE_FILE) {
  const { file, size } = await openRegular(dir, path);
  try {
    if (size > limit) throw new Error(`${path} has ${size} bytes, and there is room for ${limit}`);
    return await file.readFile();
  } finally {
    await file.close();
  }
}

/** @param {string} dir @param {string} path */
async function hashRegular(dir, path) {
  const { file, size } = await openRegular(dir, path);
  try {
    if (size > MAX_FILE_BYTES) throw new Error(`the file has ${size} bytes, and the limit is ${MAX_FILE_BYTES}`);
    const hash = createHash("sha256");
    for await (const chunk of file.createReadStream({ autoClose: false })) hash.update(chunk);
    return { digest: `sha256:${hash.digest("hex")}`, size };
  } finally {
    await file.close();
  }
}

/** @typedef {Awaited<ReturnType<typeof loadFolder>>} Folder */

/** Lists and hashes a bundle's files, as they are stored. It refuses a folder whose paths break a rule. @param {string} dir */
export async function loadFolder(dir) {
  const { paths, notices, issues } = await list(dir, layoutFault);
  issues.push(...checkPaths(paths));
  for (const file of ["manifest.json", "paper.md", "claims.json"]) {
    if (!paths.includes(file)) issues.push({ file, message: "this file is missing", remedy: "write it, or give the folder that holds it" });
  }
  refuseIssues("invalid_bundle", "the bundle", issues);
  /** @type {Files} */
  const files = {};
  /** @type {Record<string, number>} */
  const sizes = {};
  for (const path of paths) {
    try {
      ({ digest: files[path], size: sizes[path] } = await hashRegular(dir, path));
    } catch (error) {
      issues.push({ file: path, message: messageOf(error), remedy: "make it readable and small enough, or remove it" });
    }
  }
  if (Object.values(sizes).reduce((a, b) => a + b, 0) > MAX_BUNDLE_BYTES) {
    issues.push({ message: `the files come to over ${MAX_BUNDLE_BYTES} bytes`, remedy: "publish the largest elsewhere, and point at them from data/external.json" });
  }
  refuseIssues("invalid_bundle", "the bundle", issues);
  const read = async (/** @type {string} */ path) => {
    const data = await readRegular(dir, path);
    if (digestBytes(data) !== files[path]) throw new Error(`${path} changed after it was hashed; wait until nothing writes to the folder`);
    return data;
  };
  return { dir, files, sizes, notices, read };
}

/** Writes a key's digest into a folder's manifest. @param {string} dir @param {string} keyDigest */
export async function setAuthor(dir, keyDigest) {
  try {
    await writeFile(join(dir, "manifest.json"), withAuthor(await readRegular(dir, "manifest.json"), keyDigest));
  } catch (error) {
    throw new Refusal("invalid_bundle", `cannot set the author in ${join(dir, "manifest.json")}: ${messageOf(error)}`);
  }
}

/** Reads a folder of evidence, by path. @param {string} dir */
export async function loadEvidence(dir) {
  const { paths, issues } = await list(dir);
  if (paths.length > MAX_EVIDENCE_FILES) issues.push({ message: `there are over ${MAX_EVIDENCE_FILES} files`, remedy: "keep only what shows your finding" });
  refuseIssues("invalid_entry", "the evidence", issues);
  /** @type {[string, Buffer][]} */
  const files = [];
  let room = MAX_EVIDENCE_BYTES;
  for (const path of paths) {
    const data = await readRegular(dir, path, room);
    files.push([path, data]);
    room -= data.length;
  }
  return Object.fromEntries(files);
}
