import { Refusal, combined, messageOf } from "./errors.js";
import { call } from "./http.js";

/** @import { Agent } from "./agent.js" */
/** @import { JSONObject } from "./json.js" */
/** @import { Member, Round } from "./types.js" */

const MAX_PAGES = 1000; // a member could claim to have no end

/**
 * Returns the agent's credit, with up to 100 movements of each book.
 * @param {Agent} agent @param {Record<string, number>} [before] by log ID, the movement to go on below
 * @returns {Promise<JSONObject & {balance: number, held: number}>}
 */
export function statement(agent, before = {}) {
  return agent.client.each(async (base) => {
    /** @type {{members: Member[]}} */
    const { members } = await call(`${base}/api/v1/federation`);
    const log = members.find((m) => m.self)?.log;
    if (!log) throw new Refusal("read_only", `${base} is not a member, and keeps no credit book`);
    return call(`${base}/api/v1/credit/statement`, { entry: agent.request({ type: "statement_request", log, before }) });
  });
}

/**
 * Picks a bundle out here. To name it in the call would tell every member whose it is.
 * @param {Agent} agent @param {Member} host @param {string} [bundle]
 */
export async function roundsAt(agent, host, bundle) {
  if (!host.url) throw new Error(`${host.name} has no public URL; give its address as the node`);
  const found = [];
  let before;
  for (let pages = 0; pages < MAX_PAGES; pages++) {
    /** @type {{rounds: Round[], more: boolean}} */
    const page = await call(`${host.url}/api/v1/rounds`, { entry: agent.request({ type: "rounds_request", log: host.log, before }) });
    found.push(...page.rounds.filter((r) => !bundle || r.bundle === bundle).map((r) => ({ ...r, host: host.log, host_name: host.name })));
    before = page.rounds.at(-1)?.index;
    if (!page.more || before === undefined || (bundle && found.length > 0)) return found;
  }
  throw new Error(`${host.name} has more than ${MAX_PAGES} pages of rounds`);
}

/**
 * Returns the agent's bundles, or one of them, newest first. It asks each member itself,
 * since a relay would learn of sealed work.
 * @param {Agent} agent @param {string} [bundle]
 */
export async function rounds(agent, bundle) {
  const answers = await Promise.allSettled(agent.hosts.map((host) => roundsAt(agent, host, bundle)));
  const found = answers.flatMap((a) => (a.status === "fulfilled" ? a.value : [])).sort((a, b) => b.sealed_at.localeCompare(a.sealed_at));
  const failed = answers.flatMap((a, i) => (a.status === "rejected" ? { host: agent.hosts[i], error: a.reason } : []));
  if (failed.length === answers.length) throw combined(failed.map((f) => f.error));
  if (bundle && found.length === 0) {
    if (failed.length === 0) {
      throw new Refusal("not_found", 'no member has this bundle of yours; "rounds" lists those that they have. ' +
        "If it is public, its round was lost when its host was restored or retired: to have it checked further, publish a correction, with --host and that host if it is still a member");
    }
    throw new Error(`no member that answered has this bundle of yours; try again when ${failed.map((f) => f.host.name).join(", ")} can be reached`);
  }
  return { rounds: found, unreached: failed.map(({ host, error }) => ({ name: host.name, log: host.log, problem: messageOf(error) })) };
}
