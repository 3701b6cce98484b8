import assert from "node:assert/strict";
import { readFileSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { bundleHash, claimIDs } from "../src/bundle.js";
import { loadFolder } from "../src/folder.js";
import { call } from "../src/http.js";
import { canonical, sha256 } from "../src/json.js";
import { Agent, Client, Key, checkReceipt, digestBytes, downloadBundle, downloadFile, saveJob } from "../src/main.js";
import { submit } from "../src/submit.js";
import { always, folder, serve } from "./helpers.js";

const memberOf = (/** @type {Key} */ key, url = "") => ({
  name: "a", url, log: key.digest.replace("sha256", "log"), public_key: key.public, state: "ok", followed: false, self: false,
});

test("it passes over a node that fails, and stops at one that refuses", async (t) => {
  let tries = 0;
  const dropping = await serve(t, (r) => { tries++; r.destroy(); });
  const failing = [dropping, await always(t, 503, { error: "busy", code: "unavailable" }), await always(t, 200, "<html>"), await always(t, 404, "<html>")];
  const good = await always(t, 200, { seed_bundles: 3 });
  const client = new Client(...failing, good);
  assert.deepEqual([await client.prices(), await client.prices(), tries], [{ seed_bundles: 3 }, { seed_bundles: 3 }, 1]);
  await assert.rejects(new Client(...failing).prices(), /no answer from .*; busy; .*did not answer as a node does.*answered 404/);
  await assert.rejects(new Client(await always(t, 403, { error: "no", code: "banned" }), good).prices(), { code: "banned", status: 403 });
});

test("a feed goes on at a member that it learned of", async (t) => {
  const other = await serve(t, (r, w) => w.end(JSON.stringify({ claims: [{ claim_id: r.url }], cursor: "c2", restarted: true })));
  const first = await serve(t, (r, w) => {
    if (r.url?.includes("cursor=")) r.destroy();
    else w.end(JSON.stringify({ members: [memberOf(new Key(), other)], claims: [{ claim_id: "old" }], cursor: "c1" }));
  });
  const feed = new Client(first).follow({ field: ["a", "b"] });
  assert.deepEqual((await feed.next()).value.claims, []);
  assert.deepEqual((await feed.next()).value.claims, [{ claim_id: "/api/v1/claims?field=a&field=b&cursor=c1&wait=30" }]);
});

test("a feed waits for a busy node, but not for ever", async (t) => {
  let [refusals, asked] = [5, 0];
  const url = await serve(t, (r, w) => {
    if (r.url?.includes("federation")) w.end('{"members": []}');
    else if (asked++ < refusals) w.writeHead(503).end('{"error": "busy", "code": "unavailable", "retry_after_seconds": 0.001}');
    else w.end(JSON.stringify({ claims: [{ claim_id: r.url }], cursor: "c2" }));
  });
  const feed = new Client(url).follow({ cursor: "c1" });
  assert.deepEqual((await feed.next()).value.claims, [{ claim_id: "/api/v1/claims?cursor=c1&wait=0" }]);
  [refusals, asked] = [Infinity, 0];
  await assert.rejects(feed.next(), { code: "unavailable" });
  assert.equal(asked, 6);
});

test("a feed pauses when its node does not wait", async (t) => {
  const stop = new AbortController();
  const feed = new Client(await always(t, 200, { members: [], claims: [], cursor: "same" })).follow({ cursor: "same" }, stop.signal);
  await feed.next();
  await feed.next();
  stop.abort();
  await assert.rejects(feed.next(), { stack: /node:timers/ }); // and not from another call
});

test("a server that is no node is named as such", async (t) => {
  await assert.rejects(new Client(await always(t, 200, {})).members(), /lists no members; check the URL/);
});

test("a node cannot slip a large file in as a bundle's signature", async (t) => {
  const [dir, large] = [folder(t), "x".repeat(9000)];
  const files = { signature: digestBytes(large) };
  const url = await serve(t, (r, w) => w.end(r.url?.includes("/files/") ? large : JSON.stringify({ files, files_state: "complete" })));
  await assert.rejects(downloadBundle(new Client(url), bundleHash(files), join(dir, "b")), /sent more than 8192 bytes/);
});

test("waits and sizes are bounded, and errors keep a link secret", async (t) => {
  const [silent, stalled] = [await serve(t, () => {}), await serve(t, (_, w) => w.write("{"))];
  for (const url of [silent, stalled]) {
    for (const bound of [{ timeout: 50 }, { stall: 50 }]) {
      await assert.rejects(call(`${url}/secret`, undefined, bound), { message: `no answer from ${new URL(url).host}: it took too long` });
    }
  }
  await assert.rejects(call(await always(t, 200, " ".repeat((64 << 20) + 1))), /sent more than/);
});

test("a download with other bytes is not kept, and the next node is asked", async (t) => {
  const [dir, liar, honest] = [folder(t), await always(t, 200, "false"), await always(t, 200, "true")];
  await assert.rejects(downloadFile(new Client(liar), digestBytes("true"), join(dir, "f")), /sent bytes that are not/);
  const files = { "code/../../f": digestBytes("true") };
  const lister = new Client(await always(t, 200, { files, files_state: "complete" }));
  await assert.rejects(downloadBundle(lister, bundleHash(files), join(dir, "b")), /not this bundle's/);
  assert.deepEqual(readdirSync(dir), []);
  await downloadFile(new Client(liar, honest), digestBytes("true"), join(dir, "f"));
  assert.equal(readFileSync(join(dir, "f"), "utf8"), "true");
  await assert.rejects(downloadFile(new Client(honest), digestBytes("true"), join(dir, "f")), /exists/);
});

test("a job is saved only if its paths, links and claim IDs are right", async (t) => {
  const text = Buffer.from('[{"local_id": "C1", "statement": "So.", "evidence": [], "depends_on": []}]');
  const [claim] = await claimIDs({ "claims.json": "" }, async () => text);
  const files = { "claims.json": text.toString("base64") };
  const job = { job: "job:1", kind: "methods_review", deadline: "", bundle: "", claims: [{ ...claim, needs_verdict: true }], files };
  const link = { url: await always(t, 200, "data"), digest: digestBytes("data"), bytes: 4 };
  const dir = folder(t);
  for (const [change, says] of /** @type {[object, RegExp][]} */ ([
    [{ files: { ...files, "code/../../../x": "" } }, /"\.\." part/],
    [{ challenge: { evidence: { "../x": "" } } }, /"\.\." part/],
    [{ claims: [{ ...claim, claim_id: "claim:other" }] }, /do not give the claim IDs/],
    [{ downloads: { "data/x": { ...link, method: "POST" } } }, /not a GET/],
    [{ downloads: { "data/x": { ...link, bytes: 3 } } }, /more than 3 bytes/],
    [{ downloads: { "data/x": { ...link, digest: digestBytes("") } } }, /bytes that are not/],
    [{ kind: "constructor" }, /cannot do a job/],
  ])) {
    await assert.rejects(saveJob({ ...job, ...change }, join(dir, "job")), says);
    assert.deepEqual(readdirSync(dir), []);
  }
  assert.deepEqual((await saveJob({ ...job, downloads: { "data/x": link } }, join(dir, "job"))).form.subjects, ["C1"]);

  const fields = ["a\u202eb\u{e0041}"];
  await saveJob({ ...job, ...{ fields } }, join(dir, "hidden"));
  const saved = readFileSync(join(dir, "hidden", "job.json"), "utf8");
  assert.match(saved, /^[ -~\n]*$/);
  assert.deepEqual(JSON.parse(saved).fields, fields);
});

test("a receipt must be a member's, and for the entry", () => {
  const key = new Key();
  const member = memberOf(key);
  const leaf = { entry: { commitment: "ours" } };
  const root = sha256(Uint8Array.of(0), canonical(leaf)).toString("hex");
  const head = { type: "tree_head", log: member.log, size: 1, root };
  const receipt = { log: member.log, index: 0, leaf, leaf_hash: root, inclusion_proof: [], tree_head: { ...head, sig: key.sign(canonical(head)) } };
  checkReceipt([member], receipt, { commitment: "ours" });
  assert.throws(() => checkReceipt([member], receipt, { commitment: "theirs" }), /another commitment/);
  assert.throws(() => checkReceipt([{ ...member, public_key: new Key().public }], receipt, {}), /not from a member/);
  assert.throws(() => checkReceipt([member], { ...receipt, tree_head: { ...receipt.tree_head, size: 2 } }, {}), /not signed/);
  assert.throws(() => checkReceipt([member], { ...receipt, leaf: { entry: {} } }, {}), /does not prove/);
});

test("an upload that breaks off goes on from what the host holds", async (t) => {
  const large = Buffer.alloc(8_000_001, "abcdefg");
  const dir = folder(t, { "manifest.json": "", "paper.md": "", "claims.json": "", "data/large": large });
  let [held, puts] = [Buffer.alloc(0), 0];
  const url = await serve(t, async (r, w) => {
    const breaks = r.method === "PUT" && puts++ === 0;
    const chunks = [];
    for await (const chunk of r) if (chunks.push(chunk) && breaks) break;
    if (r.method === "PUT" && r.url === `/put?offset=${held.length}`) held = Buffer.concat([held, ...chunks]);
    if (breaks) w.destroy();
    else w.end(JSON.stringify({ uploads: [{ digest: digestBytes(large), held: held.length, url: "/put" }] }));
  });
  const key = new Key();
  const operator = { operator: "op:1", model_families: ["gpt"], key_digest: key.digest, home: "", identities: [] };
  const agent = new Agent(new Client(url), key, operator, { members: [], hosts: [] }, {});
  await submit({ agent, folder: await loadFolder(dir), entry: {}, salt: "" }, memberOf(key, url));
  assert.deepEqual([digestBytes(held), puts], [digestBytes(large), 2]);
});
