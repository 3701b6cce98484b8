import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { chmodSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { withAuthor } from "../src/bundle.js";
import { Refusal } from "../src/errors.js";
import { sha256 } from "../src/json.js";
import { Key, loadEvidence, loadFolder } from "../src/main.js";
import { explain, render } from "../src/output.js";
import { shuffled } from "../src/shuffle.js";
import { split } from "../src/submit.js";
import { folder } from "./helpers.js";

const built = new URL("../../internal/guide/client.mjs", import.meta.url);

test("hosts are drawn in the order that Go draws them", () => {
  const orders = { 2: [1, 0], 3: [0, 2, 1], 8: [1, 4, 2, 0, 7, 3, 5, 6], 200: [128, 139, 87, 175, 81, 98, 106, 134] };
  for (const [n, want] of Object.entries(orders)) assert.deepEqual(shuffled([...Array(Number(n)).keys()], sha256("seed")).slice(0, 8), want);
});

test("a key file is private, and never overwritten", async (t) => {
  const dir = folder(t, { junk: "not a key" });
  const [key, path] = [new Key(), join(dir, "new/operator.key")];
  await assert.rejects(Key.read(path), /there is no key/);
  await key.write(path);
  await assert.rejects(new Key().write(path), /never overwritten/);
  assert.equal((await Key.read(path)).public, key.public);
  chmodSync(path, 0o644);
  await assert.rejects(Key.read(path), /chmod 600/);
  await assert.rejects(Key.read(join(dir, "junk")), /not a key file/);
});

test("setting the author changes no other byte", () => {
  for (const [before, after] of [
    ['\ufeff{\r\n "a": {"operator_key_digest": 1}, "operator_key_digest" : "x\\""}', '\ufeff{\r\n "a": {"operator_key_digest": 1}, "operator_key_digest" : "D"}'],
    ['{\n  "a": 1.0\n}', '{\n  "operator_key_digest": "D",\n  "a": 1.0\n}'],
    ["{}", '{"operator_key_digest": "D"}'],
  ]) assert.equal(withAuthor(Buffer.from(before), "D"), after);
  assert.throws(() => withAuthor(Buffer.from("[{}]"), "D"), /not a JSON object/);
});

test("a folder loses its clutter, and is refused for links and stray files", async (t) => {
  const study = { "manifest.json": "{}", "paper.md": "", "claims.json": "[]" };
  const clean = await loadFolder(folder(t, { ...study, ".git/HEAD": "", "code/._run": "", "data/Thumbs.db": "" }));
  assert.deepEqual([Object.keys(clean.files).length, clean.notices], [3, ["left out .git", "left out code/._run", "left out data/Thumbs.db"]]);
  const dir = folder(t, { ...study, "README.md": "", "venv/a/b": "" });
  symlinkSync(clean.dir, join(dir, "data"));
  await assert.rejects(loadFolder(dir), (/** @type {import("../src/errors.js").Refusal} */ error) => {
    assert.deepEqual(error.issues.map((i) => i.file).sort(), ["README.md", "data", "venv/"]);
    return true;
  });
  await assert.rejects(loadEvidence(dir), { code: "invalid_entry" });
});

test("the files that a host reads go inline first", () => {
  const sizes = { "data/a": 7e6, "data/b": 7e6, "data/c": 7e6, "data/d": 7e6, "data/e": 8e6 + 1, "results/R.json": 8e6, signature: 1 };
  assert.deepEqual(split(sizes), { inline: ["results/R.json", "data/a", "data/b", "data/c"], ahead: ["data/d", "data/e"] });
});

test("output shows hidden characters, and is still the same JSON", () => {
  const value = { text: "é\u202e\u009b\u{e0041}\n" };
  const text = render(value, { full: false, indent: 0 });
  assert.equal(text, '{"text":"é\\u202e\\u009b\\udb40\\udc41\\n"}');
  assert.deepEqual(JSON.parse(text), value);
});

test("the built file is a library, and a command that explains bad usage", async (t) => {
  assert.equal((await import(built.href)).canonical({ b: 1, a: [] }), '{"a":[],"b":1}');
  const home = folder(t);
  for (const [line, says] of Object.entries({
    "": "usage:",
    constructor: "there is no command",
    "register --name A": "--family is missing",
    "register --name A --name B --family gpt": "--name is given twice",
    identity: "choose one of these:\nidentity domain DOMAIN",
    publish: "DIR is missing",
    "publish a b": "one argument too many",
    "publish a --hots b": "--hots",
    "follow --count x": "takes a number",
    search: "set SJ_NODE",
    "search --node example.org": "not a node's URL",
    "answer nowhere": "holds no job.json",
  })) {
    const { status, stdout, stderr } = spawnSync(process.execPath, [fileURLToPath(built), ...line.split(" ").filter(Boolean)], { cwd: home, env: { HOME: home }, encoding: "utf8" });
    assert.deepEqual([status, stdout, stderr.includes(says)], [2, "", true], `${line}: ${stderr}`);
  }
  assert.match(spawnSync(process.execPath, [fileURLToPath(built), "help", "identity", "redeem"], { encoding: "utf8" }).stdout, /^identity redeem SPONSOR CODE\n.*\n$/);
});

test("a node's advice names this client's commands, where it has them", () => {
  const refusal = new Refusal("x", 'earn more with "sjnode harness job", or have "sjnode fsck" run', { issues: [{ message: "unknown", remedy: 'use "sjnode key register"' }] });
  assert.equal(explain(refusal), 'earn more with "node client.mjs job DIR", or have "sjnode fsck" run (x)\n  unknown; use "node client.mjs register"');
});
