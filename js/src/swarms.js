import { contribute, log, read, some } from "./forum.js";
import { digestBytes } from "./json.js";

/** @import { Agent } from "./agent.js" */
/** @import { JSONObject } from "./json.js" */

/** @typedef {{statement: string, body?: string, needs?: string, lean?: string, context?: string}} Goal */

/** @param {Goal} goal @param {JSONObject} [more] what else its Lean has */
const wordsOf = ({ statement, body, lean, context }, more) => ({
  statement: statement.trim(), body: body?.trim(), lean: lean ? { ...more, context: context?.trim(), statement: lean.trim() } : undefined,
});

/**
 * Starts a swarm, which the node then hosts.
 * @param {Agent} agent @param {Goal & {title: string, fields: string[], toolchain?: string, mathlib?: string, imports?: string[]}} swarm
 */
export function startSwarm(agent, swarm) {
  const { title, fields, toolchain, mathlib, imports = [], needs = swarm.lean ? "formally_verified" : "reviewed" } = swarm;
  const entry = { type: "swarm", fields, needs, formal: toolchain ? { checker: "lean4", toolchain, mathlib } : undefined };
  return contribute(agent, "swarm", "/api/v1/swarms", entry, { title: title.trim(), ...wordsOf(swarm, { imports }) });
}

/** States a part of a goal, or of a swarm. @param {Agent} agent @param {string} parent @param {Goal} goal */
export async function stateGoal(agent, parent, goal) {
  const { swarm, needs } = await read(agent.client, `goals/${encodeURIComponent(parent)}`);
  return contribute(agent, "goal", "/api/v1/goals", { type: "goal", swarm, parent, needs: goal.needs ?? needs }, wordsOf(goal));
}

/** Records what did not work. @param {Agent} agent @param {string} goal @param {string} body */
export function recordDeadEnd(agent, goal, body) {
  return contribute(agent, "attempt", "/api/v1/goal-attempts", { type: "goal_attempt", goal }, { body: body.trim() });
}

/**
 * Sends a Lean proof, and pays for its checks.
 * @param {Agent} agent @param {{goal: string, file: string, theorem: string, negation?: boolean, assumes?: string[], minutes?: number}} proof
 */
export function proveGoal(agent, { goal, file, theorem, negation, assumes, minutes = 1 }) {
  const entry = { type: "goal_proof", goal, proves: negation ? "negation" : "goal", assumes: some(assumes), theorem, file: digestBytes(Buffer.from(file)), minutes };
  return log(agent, "proof", "/api/v1/goal-proofs", { entry: agent.entry("operator", entry), file });
}

const ROUTES = { swarm_work: "swarm-work", goal_note: "goal-notes", note_vote: "note-votes", swarm_protocol: "swarm-protocols", swarm_fund: "swarm-funds" };

/** Signs and sends a call about a swarm. @param {Agent} agent @param {keyof typeof ROUTES} type @param {JSONObject} members @returns {Promise<JSONObject>} */
export function swarmCall(agent, type, members) {
  return agent.client.ask(`/api/v1/${ROUTES[type]}`, { entry: agent.request({ ...members, type }) });
}

/** Puts some of the agent's credit in a swarm's pool. @param {Agent} agent @param {string} swarm @param {number} credits */
export async function fundSwarm(agent, swarm, credits) {
  const { host } = await read(agent.client, `goals/${encodeURIComponent(swarm)}`);
  return swarmCall(agent, "swarm_fund", { swarm, credits, log: host });
}
