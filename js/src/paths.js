/** @import { Issue } from "./errors.js" */

export const MAX_FILES = 5000;
export const MAX_FILE_BYTES = 5e9;
export const MAX_BUNDLE_BYTES = 20e9;
const MAX_PATH_BYTES = 512;

const TOP_FILES = ["manifest.json", "paper.md", "claims.json", "references.json", "materials.json", "deviations.json", "embeddings.json", "provenance.json", "signature"];
const TOP_FOLDERS = ["code", "env", "data", "results", "proofs", "plan"];

/** @param {string} path @returns {Issue | undefined} */
function portableFault(path) {
  const fault = (/** @type {string} */ message, remedy = "rename it") => ({ file: path, message, remedy });
  if (Buffer.byteLength(path) > MAX_PATH_BYTES) return fault("the path is too long", `shorten it to ${MAX_PATH_BYTES} bytes of UTF-8`);
  if (path.split("/").some((name) => ["", ".", ".."].includes(name))) return fault('the path has an empty, "." or ".." part');
  if (/[^ -~\x80-\u{10ffff}]|[\\\p{Surrogate}\p{Noncharacter_Code_Point}]/u.test(path)) return fault("the path holds a backslash, a control character or a noncharacter");
  if (path.normalize("NFC") !== path) return fault("the path is not in Unicode form NFC", "rename it with composed accents, or in plain ASCII");
  return undefined;
}

/** @param {string} path @returns {Issue | undefined} */
export function layoutFault(path) {
  const [top, ...rest] = path.split("/");
  if (rest.length === 0 && !TOP_FILES.includes(top)) {
    return { file: top, message: "a bundle has no such top-level file", remedy: `remove it, or move it into code/, env/ or data/; the top level holds only ${TOP_FILES.join(", ")}` };
  }
  if (rest.length > 0 && !TOP_FOLDERS.includes(top)) {
    return { file: `${top}/`, message: "a bundle has no such top-level folder", remedy: `remove it, or move it into one of ${TOP_FOLDERS.join("/, ")}/; if it is the bundle, give its path` };
  }
  if (path.toLowerCase().startsWith("data/withheld/")) {
    return { file: "data/withheld/", message: "a bundle may not hold withheld data, since all of it is published", remedy: "move it out, and describe it in data/withheld.json" };
  }
  return undefined;
}

/** Applies the rules that let a set of paths be written to any disk. @param {string[]} paths */
export function checkPortable(paths) {
  const issues = paths.flatMap((path) => portableFault(path) ?? []);
  if (issues.length > 0) return issues;
  const folded = new Map(paths.map((path, i) => [path.toLowerCase(), i]));
  paths.forEach((path, i) => {
    const names = path.toLowerCase().split("/");
    const other = names.map((_, n) => folded.get(names.slice(0, n + 1).join("/"))).find((j) => j !== undefined && j !== i);
    if (other !== undefined) issues.push({ file: path, message: `some disks cannot hold both this and ${paths[other]}`, remedy: "rename or remove one of the two" });
  });
  return issues;
}

/** Applies the portable rules and those of a bundle's layout. @param {string[]} paths @returns {Issue[]} */
export function checkPaths(paths) {
  if (paths.filter((path) => path !== "signature").length > MAX_FILES) {
    return [{ message: `the bundle has more than ${MAX_FILES} files`, remedy: "leave out installed packages and build output, and pack small files into an archive" }];
  }
  return [...checkPortable(paths), ...paths.flatMap((path) => layoutFault(path) ?? [])];
}
