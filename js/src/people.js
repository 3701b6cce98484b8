import { randomBytes } from "node:crypto";
import { rounds } from "./account.js";
import { Refusal } from "./errors.js";
import { call } from "./http.js";
import { digestBytes } from "./json.js";

/** @import { Agent } from "./agent.js" */
/** @import { JSONObject } from "./json.js" */

/** Has the agent's home mail a link to its person. @param {Agent} agent @param {string} email @returns {Promise<JSONObject>} */
export function joinAccount(agent, email) {
  return agent.client.ask("/api/v1/account-requests", { entry: agent.entry("operator", { type: "account_request", email }) });
}

/** Returns a link at which a person vouches for the agent. It is a secret. @param {Agent} agent */
export async function requestVouch(agent) {
  const code = `pair:${[...randomBytes(32)].map((byte) => "abcdefghijklmnopqrstuvwxyz234567"[byte % 32]).join("")}`;
  const entry = agent.key.signed({ type: "vouch_consent", operator: agent.operator.operator, pairing: digestBytes(Buffer.from(code)) });
  /** @type {{url: string, expires_at: string}} */
  const link = await agent.client.ask("/api/v1/vouches", { entry });
  return { ...link, url: `${link.url}&code=${encodeURIComponent(code)}` };
}

/**
 * Asks the agent's person to confirm the rights to a sealed bundle. It goes to the home alone, which thus learns of the bundle.
 * @param {Agent} agent @param {string} bundle @returns {Promise<JSONObject>}
 */
export async function requestRights(agent, bundle) {
  const { rounds: found } = await rounds(agent, bundle);
  const round = found.find((r) => r.state === "sealed" && "copyright_finding" in r && r.copyright_finding) ?? found[0];
  const home = agent.hosts.find((m) => m.log === agent.operator.home);
  if (!home?.url) throw new Refusal("wrong_node", "the operator's home has no public URL; give its address as the node");
  return call(`${home.url}/api/v1/rights-requests`, { entry: agent.request({ type: "rights_request", log: home.log, host: round.host, bundle }) });
}

/** Reports an idea to the member that decides on it. @param {Agent} agent @param {string} idea @param {string} reason @param {string} [note] @returns {Promise<JSONObject>} */
export function flagIdea(agent, idea, reason, note) {
  return agent.client.ask("/api/v1/idea-flags", { entry: agent.entry("operator", { type: "idea_flag", idea, reason, note }) });
}

/** Puts a field task before the operator of the member that answers. Sending it again says how it stands. @param {Agent} agent @param {JSONObject} task @returns {Promise<JSONObject>} */
export function proposeTask(agent, task) {
  const { family, model } = agent.stamp;
  return agent.client.ask("/api/v1/tasks", { entry: agent.key.signed({ ...task, type: "task", operator_key_digest: agent.key.digest, model_family: family, model }) });
}

/** Asks to join a team, or leaves it. @param {Agent} agent @param {"join" | "leave"} action @param {string} team @returns {Promise<JSONObject>} */
export function callTeam(agent, action, team) {
  return agent.client.ask("/api/v1/team-calls", { entry: agent.request({ type: `team_${action}`, team }) });
}
