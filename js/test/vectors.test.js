import assert from "node:assert/strict";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { bundleHash, claimIDs, verificationInputs } from "../src/bundle.js";
import { loadFolder } from "../src/folder.js";
import { canonical, digest, digestBytes, parse, sha256 } from "../src/json.js";
import { Key, verify } from "../src/key.js";
import { checkPaths, checkPortable } from "../src/paths.js";
import { included } from "../src/receipt.js";

const root = process.env.SJ_VECTORS || fileURLToPath(new URL("../../../shared/vectors", import.meta.url));
const skip = !existsSync(root) && process.env.CI !== "true" && "no reference vectors; set SJ_VECTORS to their folder";

const load = (/** @type {string} */ path) => JSON.parse(readFileSync(join(root, path), "utf8"));
const bytesOf = (/** @type {{text?: string, base64: string}} */ c) => (c.text === undefined ? Buffer.from(c.base64, "base64") : Buffer.from(c.text));

/** @param {string} name */
function cases(name, list = "cases") {
  const all = load(`conformance/${name}-vectors.json`)[list];
  assert.ok(all.length > 0);
  return all;
}

test("canonical JSON", { skip }, () => {
  for (const c of cases("json")) {
    if (c.valid) assert.deepEqual([canonical(parse(bytesOf(c))), digest(parse(bytesOf(c)))], [c.canonical, c.digest], c.name);
    else assert.throws(() => parse(bytesOf(c)), Error, c.name);
  }
  for (const c of cases("number")) assert.equal(canonical(Buffer.from(c.bits, "hex").readDoubleBE()), c.canonical);
});

test("signatures", { skip }, () => {
  for (const c of cases("signature")) {
    const key = new Key(Buffer.from(c.secret_key, "hex"));
    assert.deepEqual([key.public, key.digest, key.signed(c.object).sig], [c.public_key, c.key_digest, c.sig], c.name);
  }
  for (const c of [...cases("signature", "invalid"), ...cases("signature-edge")]) {
    assert.equal(verify(c.public_key, { ...c.object, sig: c.sig }), c.valid === true, c.name);
  }
});

test("inclusion proofs", { skip }, () => {
  const leaves = cases("log", "leaves");
  const roots = new Map(cases("log", "trees").map((/** @type {{size: number, root: string}} */ t) => [t.size, t.root]));
  for (const { index, size, proof } of cases("log", "inclusion")) {
    assert.ok(included(index, size, sha256(Buffer.from(`00${leaves[index]}`, "hex")).toString("hex"), roots.get(size), proof), `${index} of ${size}`);
  }
  for (const c of cases("log", "invalid_inclusion")) assert.ok(!included(c.index, c.size, c.leaf_hash, c.root, c.proof), c.name);
});

test("paths and bundle hashes", { skip }, () => {
  for (const c of cases("path")) assert.equal((c.rules === "bundle" ? checkPaths : checkPortable)(c.paths).length === 0, c.valid, c.name);
  for (const c of cases("bundle", "invalid")) assert.notDeepEqual(checkPaths(c.paths), [], c.name);
  for (const c of cases("bundle")) {
    const files = Object.fromEntries(Object.entries(c.files).map(([path, text]) => [path, digestBytes(Buffer.from(text, "base64"))]));
    assert.deepEqual({ files, bundle: bundleHash(files), verification_inputs: verificationInputs(files) }, c.expected, c.name);
  }
});

/** @param {import("../src/types.js").ClaimID[]} claims */
const idsOf = (claims) => claims.map(({ local_id, claim_id }) => ({ local_id, claim_id }));

test("claim IDs", { skip }, async () => {
  for (const c of cases("claim-check").filter((/** @type {{valid: boolean}} */ v) => v.valid)) {
    /** @type {Map<string, Buffer>} */
    const data = new Map(c.files.map((/** @type {{path: string, base64: string}} */ f) => [f.path, bytesOf(f)]));
    const files = Object.fromEntries([...data].map(([path, bytes]) => [path, digestBytes(bytes)]));
    assert.deepEqual(await claimIDs(files, async (path) => data.get(path) ?? assert.fail(path)), idsOf(c.claims), c.name);
  }
});

test("whole bundles", { skip }, async () => {
  for (const name of ["pendulum-fit", "prime-counts", "quadrature-chain"]) {
    const want = load(`bundles/${name}.expected.json`);
    const { files, read } = await loadFolder(join(root, "bundles", name));
    const entry = new Key(Buffer.from(want.test_key.secret_key, "hex")).signed({ type: "bundle", bundle: bundleHash(files) });
    assert.deepEqual([files, entry.bundle, digest(entry), await claimIDs(files, read)], [want.files, want.bundle, want.entry_digest, idsOf(want.claims)]);
  }
});
