import { setTimeout as sleep } from "node:timers/promises";
import { Refusal, combined, isFinal } from "./errors.js";
import { CALL_MS, call, nodeURL } from "./http.js";
import { digestBytes } from "./json.js";

/** @import { JSONObject } from "./json.js" */
/** @import { Bundle, Member, Operator, Prices, Results, Rubric } from "./types.js" */

/**
 * A query matches the claims that have everything that it lists.
 * @typedef {object} Query
 * @property {string} [q] words of a statement or a title
 * @property {string[]} [field]
 * @property {string[]} [type]
 * @property {string[]} [status]
 * @property {string[]} [author]
 * @property {string[]} [depends_on]
 * @property {string} [cursor] "start", or a page's; results then come oldest first
 * @property {string} [before] a page's, for older results
 * @property {number} [limit]
 * @property {number} [wait] seconds to wait for a match
 */

const FOLLOW_WAIT = 30; // proxies often allow a minute
const MAX_WAIT = 60;
const MAX_BUSY = 5; // times in a row that a feed waits for nodes that are busy

/** @param {Member} m */
export const takesWork = (m) => !m.followed && m.state !== "retired" && m.state !== "stopped";

/** A client calls its nodes in turn until one answers. */
export class Client {
  /** The one that last answered is first. @type {string[]} */
  #nodes;

  /** @param {string[]} urls of nodes of one federation */
  constructor(...urls) {
    if (urls.length === 0) throw new Error("no node was given");
    this.#nodes = [...new Set(urls.map((text) => {
      const base = nodeURL(text);
      if (!base) throw new Error(`${JSON.stringify(text)} is not a node's URL; write it like https://node.example.org`);
      return base;
    }))];
  }

  /**
   * Tries one node after another, until one answers or its failure is final. Any refusal by
   * the decider, which the others only relay to, is final, and it is tried second at the latest.
   * @template T
   * @param {(base: string) => Promise<T>} attempt
   * @param {{decider?: string, final?: (error: unknown) => boolean}} [options]
   */
  async each(attempt, { decider, final = isFinal } = {}) {
    const [first, ...rest] = this.#nodes;
    const failures = [];
    for (const base of [first, ...rest.filter((n) => n === decider), ...rest.filter((n) => n !== decider)]) {
      try {
        const result = await attempt(base);
        this.#nodes = [base, ...this.#nodes.filter((n) => n !== base)];
        return result;
      } catch (error) {
        if (final(error) || (base === decider && error instanceof Refusal)) throw error;
        failures.push(error);
      }
    }
    throw combined(failures);
  }

  /** Makes a GET, or a POST if there is a body. @template T @param {string} path @param {object} [body] @returns {Promise<T>} */
  ask(path, body) {
    return this.each((base) => call(base + path, body));
  }

  /** Returns the members that the first node to answer lists. The client fails over to them from then on. */
  members() {
    return this.each(async (base) => {
      /** @type {{members: Member[]}} */
      const reply = await call(`${base}/api/v1/federation`);
      if (!Array.isArray(reply.members)) throw new Error(`${base} lists no members; check the URL`);
      const members = reply.members.map((m) => ({ ...m, url: m.self ? base : (nodeURL(m.url) ?? "") }));
      this.#nodes = [...new Set([...this.#nodes, ...members.filter((m) => m.url && takesWork(m)).map((m) => m.url)])];
      return members;
    });
  }

  /** Returns the members that take work, and refuses if there are none. */
  async hosts() {
    const members = await this.members();
    const hosts = members.filter(takesWork);
    if (hosts.length === 0) throw new Refusal("read_only", "this node lists no member that takes work through it; use a member of a running federation");
    return { members, hosts };
  }

  /** @param {string} id or the digest of any of its keys @returns {Promise<Operator>} */
  operator(id) {
    return this.ask(`/api/v1/operators/${encodeURIComponent(id)}`);
  }

  /** @param {string} hash @returns {Promise<Bundle>} */
  bundle(hash) {
    return this.ask(`/api/v1/bundles/${encodeURIComponent(hash)}`);
  }

  /** @param {string} id @returns {Promise<JSONObject>} */
  claim(id) {
    return this.ask(`/api/v1/claims/${encodeURIComponent(id)}`);
  }

  /** @returns {Promise<Prices>} */
  prices() {
    return this.ask("/api/v1/prices");
  }

  /** Returns the text that a hazard verdict answers. */
  hazardRubric() {
    return this.each(async (base) => {
      /** @type {Rubric} */
      const rubric = await call(`${base}/api/v1/hazard-rubric`);
      if (digestBytes(rubric.text) !== rubric.rubric) throw new Error(`the hazard rubric at ${base} does not have the digest that it gives`);
      return rubric;
    });
  }

  /** Returns a page of the claims that match. @param {Query} query @param {AbortSignal} [signal] @returns {Promise<Results>} */
  search(query, signal) {
    const parameters = new URLSearchParams();
    for (const [name, values] of Object.entries(query)) {
      for (const value of [values].flat()) if (value !== undefined && value !== "") parameters.append(name, String(value));
    }
    const timeout = CALL_MS + 1000 * Math.min(Math.max(query.wait ?? 0, 0), MAX_WAIT);
    return this.each((base) => call(`${base}/api/v1/claims?${parameters}`, undefined, { timeout, signal }), {
      final: (error) => isFinal(error) || signal?.aborted === true,
    });
  }

  /**
   * Yields pages of matches as they come, from the query's cursor or else from now. After
   * failing over it starts again from the first claim, so that nothing is missed. It waits for a
   * busy node a few times.
   * @param {Query} query @param {AbortSignal} [signal] @returns {AsyncGenerator<Results>}
   */
  async *follow(query, signal) {
    await this.members();
    let { cursor } = query;
    for (let wait = 0; ; wait = FOLLOW_WAIT) {
      const asked = performance.now();
      const page = await this.#searchPatiently({ ...query, before: undefined, cursor, wait }, signal);
      yield cursor ? page : { ...page, claims: [], before: null };
      // A proxy may answer without waiting.
      if (wait > 0 && page.claims.length === 0 && !page.more) await sleep(Math.max(0, 1000 - (performance.now() - asked)), undefined, { signal });
      cursor = page.cursor;
    }
  }

  /** @param {Query} query @param {AbortSignal} [signal] */
  async #searchPatiently(query, signal) {
    for (let busy = 0; ; busy++) {
      try {
        return await this.search(query, signal);
      } catch (error) {
        if (!(error instanceof Refusal && error.retryAfter > 0) || busy === MAX_BUSY) throw error;
        await sleep(1000 * Math.min(error.retryAfter, MAX_WAIT), undefined, { signal });
      }
    }
  }
}
