import { createHash } from "node:crypto";
import http from "node:http";
import https from "node:https";
import { pipeline } from "node:stream";
import { Refusal, messageOf } from "./errors.js";
import { canonical } from "./json.js";

export const CALL_MS = 30_000;
const MAX_REPLY = 64 << 20;

/**
 * @typedef {object} Options
 * @property {string} [method]
 * @property {Record<string, string | number>} [headers]
 * @property {string | import("node:stream").Readable} [body]
 * @property {number} [timeout] milliseconds for the whole exchange
 * @property {number} [stall] milliseconds without progress
 * @property {AbortSignal} [signal]
 */

/** Returns the base of a node's API, or undefined if the text is not one. @param {string} text */
export const nodeURL = (text) => (/^https?:\/\/[^/?#\s][^?#\s]*$/i.test(text) && URL.canParse(text) ? text.replace(/\/+$/, "") : undefined);

/**
 * Makes one request, and yields the answer's bytes. Its errors name only the host, since
 * the URL of a transfer is a secret. It does not use fetch, which gives up on an answer
 * after five minutes, and a host may take longer to read what was uploaded.
 * @param {URL} url @param {Options} options @param {(status: number) => void} onStatus
 * @returns {AsyncGenerator<Buffer>}
 */
async function* exchange(url, { method = "GET", headers, body, timeout, stall, signal }, onStatus) {
  const request = (url.protocol === "https:" ? https : http).request(url, {
    method, signal, timeout: stall, headers: { "user-agent": "sjnode-js", ...headers },
    agent: false, // a kept connection may have been closed while a signature held up the event loop
  });
  let late = false;
  const giveUp = () => {
    late = true;
    request.destroy(new Error("late"));
  };
  const timer = timeout === undefined ? undefined : setTimeout(giveUp, timeout);
  try {
    /** @type {http.IncomingMessage} */
    const response = await new Promise((resolve, reject) => {
      request.on("response", resolve).on("error", reject).on("timeout", giveUp);
      if (typeof body === "object") pipeline(body, request, (error) => error && reject(error));
      else request.end(body);
    });
    onStatus(response.statusCode ?? 0);
    yield* response;
  } catch (cause) {
    signal?.throwIfAborted();
    const code = /** @type {NodeJS.ErrnoException} */ (cause).code;
    throw new Error(`no answer from ${url.host}: ${late ? "it took too long" : messageOf(cause) || code}`, { cause });
  } finally {
    clearTimeout(timer);
    request.destroy();
  }
}

/**
 * Passes a successful answer of at most limit bytes to write, and throws any other.
 * @param {string} address @param {Options} options @param {number} limit @param {(chunk: Buffer) => unknown} write
 */
async function receive(address, options, limit, write) {
  if (!/^https?:/i.test(address) || !URL.canParse(address)) throw new Error("a link is not an HTTP URL");
  const url = new URL(address);
  const complaint = [];
  let [status, size] = [0, 0];
  const ok = () => status >= 200 && status < 300;
  for await (const chunk of exchange(url, options, (s) => (status = s))) {
    const most = ok() ? limit : MAX_REPLY;
    if ((size += chunk.length) > most) throw new Error(`${url.host} sent more than ${most} bytes`);
    if (ok()) await write(chunk);
    else complaint.push(chunk);
  }
  if (ok()) return;
  const reply = objectIn(complaint);
  if (typeof reply?.error !== "string" || typeof reply.code !== "string") {
    throw new Error(`${url.host} answered ${status}, and not as a node does; check the URL`);
  }
  const issues = Array.isArray(reply.issues) ? reply.issues.filter((i) => typeof i?.message === "string") : [];
  throw new Refusal(reply.code, reply.error, { status, issues, retryAfter: Number(reply.retry_after_seconds) || 0 });
}

/** @param {Buffer[]} chunks @returns {Record<string, unknown> | undefined} */
function objectIn(chunks) {
  try {
    const value = JSON.parse(Buffer.concat(chunks).toString());
    return value?.constructor === Object ? value : undefined;
  } catch {
    return undefined;
  }
}

/** Returns the JSON object that answers a request. @template T @param {string} url @param {Options} options @returns {Promise<T>} */
export async function requestJSON(url, options) {
  /** @type {Buffer[]} */
  const chunks = [];
  await receive(url, options, MAX_REPLY, (chunk) => chunks.push(chunk));
  const reply = objectIn(chunks);
  if (!reply) throw new Error(`${new URL(url).host} did not answer as a node does; check the URL`);
  return /** @type {T} */ (reply);
}

/**
 * Makes a GET, or a POST if there is a body.
 * @template T @param {string} url @param {object} [body] @param {Options} [options] @returns {Promise<T>}
 */
export function call(url, body, options) {
  const post = body && { method: "POST", headers: { "content-type": "application/json" }, body: canonical(body) };
  return requestJSON(url, { timeout: CALL_MS, ...post, ...options });
}

/**
 * Passes a file to write, and throws if it does not have its digest. What was written must then be discarded.
 * @param {{url: string, headers?: Record<string, string>, digest: string}} link @param {number} limit @param {(chunk: Buffer) => unknown} write
 */
export async function fetchFile({ url, headers, digest }, limit, write) {
  const hash = createHash("sha256");
  await receive(url, { headers, stall: CALL_MS }, limit, (chunk) => {
    hash.update(chunk);
    return write(chunk);
  });
  if (`sha256:${hash.digest("hex")}` !== digest) throw new Error(`${new URL(url).host} sent bytes that are not ${digest}`);
}
