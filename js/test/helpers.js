import { once } from "node:events";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";

/** @import { TestContext } from "node:test" */

/** Makes a folder that lasts as long as the test. @param {TestContext} t @param {Record<string, string | Buffer>} [files] */
export function folder(t, files = {}) {
  const dir = mkdtempSync(join(tmpdir(), "sjnode-js-"));
  t.after(() => rmSync(dir, { recursive: true }));
  for (const [path, data] of Object.entries(files)) {
    mkdirSync(dirname(join(dir, path)), { recursive: true });
    writeFileSync(join(dir, path), data);
  }
  return dir;
}

/** Serves on loopback as long as the test lasts, and returns the URL. @param {TestContext} t @param {import("node:http").RequestListener} listener */
export async function serve(t, listener) {
  const server = createServer(listener).listen(0, "127.0.0.1");
  await once(server, "listening");
  t.after(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${/** @type {import("node:net").AddressInfo} */ (server.address()).port}`;
}

/** Serves one answer to everything. @param {TestContext} t @param {number} status @param {object | string} body */
export const always = (t, status, body) => serve(t, (_, w) => w.writeHead(status).end(typeof body === "string" ? body : JSON.stringify(body)));
