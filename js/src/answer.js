import { refuseIssues } from "./errors.js";
import { MAX_EVIDENCE_BYTES, MAX_EVIDENCE_FILES } from "./folder.js";
import { kindOf, subjectsOf } from "./form.js";
import { call } from "./http.js";
import { JOB_MS } from "./jobs.js";
import { digest, digestBytes } from "./json.js";
import { checkPortable } from "./paths.js";

/** @import { Agent } from "./agent.js" */
/** @import { Issue } from "./errors.js" */
/** @import { JSONObject } from "./json.js" */
/** @import { Job } from "./types.js" */

/**
 * An answer to any job. Its form says which members a job needs; the others must be left out.
 * @typedef {object} Answer
 * @property {Record<string, string>} [verdicts] by subject; "" stands for every subject not named, or for a job that has none
 * @property {Record<string, string>} [significance] likewise
 * @property {Record<string, string>} [scores] likewise, for an importance rating
 * @property {Record<string, string>} [reasons] one for each of those
 * @property {string} [hazard]
 * @property {{paths: string[], source: string}} [finding] for the hazard copyright
 * @property {boolean} [over_budget]
 * @property {boolean} [knew_author]
 * @property {{score?: number, areas?: string[], fields?: string[], suggestion?: {title?: string, details?: string}, advice?: string}} [idea] for one that is not blocked
 * @property {string} [reason] why an idea or an addendum is blocked
 * @property {string} [note]
 * @property {Record<string, Uint8Array>} [evidence] by path; it is published with the verdict
 */

/** @param {Issue[]} issues @param {string} path @param {string | undefined} value @param {string[]} allowed */
function oneOf(issues, path, value, allowed) {
  if (value === undefined || !allowed.includes(value)) {
    issues.push({ path, message: value === undefined ? "this is missing" : `${JSON.stringify(value)} is not allowed here`, remedy: `give one of ${allowed.join(", ")}` });
  }
}

/** @typedef {(issues: Issue[], path: string, value: string | undefined) => void} Check */

/** @type {Check} */
function score(issues, path, value) {
  if (!/^(100|[1-9]?\d)$/.test(value ?? "")) issues.push({ path, message: value === undefined ? "this is missing" : `${JSON.stringify(value)} is no score`, remedy: "give a whole number from 0 to 100" });
}

/** @type {Check} */
function explanation(issues, path, value = "") {
  const { length } = [...value.trim()];
  if (length < 1) issues.push({ path, message: "this is missing", remedy: "give --reason, with a sentence or two on that score" });
  if (length > 1000) issues.push({ path, message: `this has ${length} characters`, remedy: "write at most 1000" });
}

/**
 * Returns a value for the ID of each subject, or for "" if there are none.
 * @param {Issue[]} issues @param {Job} job @param {string} what @param {string[] | Check} allowed @param {Record<string, string>} [given]
 */
function bySubject(issues, job, what, allowed, given = {}) {
  const subjects = subjectsOf(job);
  /** @type {Map<string, string>} */
  const named = new Map();
  for (const [key, value] of Object.entries(given).filter(([k]) => k !== "")) {
    const subject = subjects.find((s) => s.name === key) ?? subjects.find((s) => s.id === key);
    const path = `/${what}/${key}`;
    if (!subject) issues.push({ path, message: "the job does not ask about this", remedy: subjects.length > 0 ? `name one of ${subjects.map((s) => s.name).join(", ")}` : "give the value alone" });
    else if (named.has(subject.id)) issues.push({ path, message: `this names ${subject.name} a second time`, remedy: "give it once" });
    else named.set(subject.id, value);
  }
  return Object.fromEntries((subjects.length > 0 ? subjects : [{ name: "", id: "" }]).map(({ name, id }) => {
    const value = named.get(id) ?? given[""];
    const path = name ? `/${what}/${name}` : `/${what}`;
    if (Array.isArray(allowed)) oneOf(issues, path, value, allowed);
    else allowed(issues, path, value);
    return [id, value];
  }));
}

/** Returns the digest that an entry signs, and what travels beside it. @param {Issue[]} issues @param {boolean} needsReport @param {Record<string, Uint8Array>} [evidence] */
function pack(issues, needsReport, evidence = {}) {
  const files = Object.entries(evidence);
  if (needsReport && new TextDecoder().decode(evidence["report.md"]).trim() === "") {
    issues.push({ path: "/evidence/report.md", message: "the report is missing or blank", remedy: "say what you found in a file named exactly report.md" });
  }
  if (files.length > MAX_EVIDENCE_FILES || files.reduce((sum, [, data]) => sum + data.length, 0) > MAX_EVIDENCE_BYTES) {
    issues.push({ path: "/evidence", message: "the evidence is too large", remedy: `send at most ${MAX_EVIDENCE_FILES} files and ${MAX_EVIDENCE_BYTES} bytes` });
  }
  issues.push(...checkPortable(Object.keys(evidence)));
  refuseIssues("invalid_entry", "the answer", issues);
  return {
    digest: digest(Object.fromEntries(files.map(([path, data]) => [path, digestBytes(data)]))),
    files: Object.fromEntries(files.map(([path, data]) => [path, Buffer.from(data).toString("base64")])),
  };
}

/** Checks an answer against its job, and returns the entry to sign and what travels beside it. @param {Job} job @param {Answer} answer */
export function draft(job, answer) {
  const { form, type } = kindOf(job);
  const { hazard, reason } = answer;
  /** @type {Issue[]} */
  const issues = [];
  const isScreen = type === "addendum_screen";
  /** @type {Record<string, unknown>} */
  const asked = {
    verdicts: form.verdicts, significance: form.significance, hazard: form.hazards, finding: hazard === "copyright" && !isScreen,
    over_budget: job.kind === "reproduction", knew_author: form.significance, reason: form.reasons, note: form.reasons, idea: job.idea, evidence: form.evidence,
    scores: form.scores, reasons: form.scores,
  };
  for (const [name, value] of Object.entries(answer)) {
    if (value && !asked[name]) issues.push({ path: `/${name}`, message: `this answer to a ${job.kind} job does not take that`, remedy: "leave it out" });
  }
  const verdicts = form.verdicts ? bySubject(issues, job, "verdicts", form.verdicts, answer.verdicts) : {};
  const significance = form.significance && bySubject(issues, job, "significance", form.significance, answer.significance);
  const scores = Object.entries(form.scores ? bySubject(issues, job, "scores", score, answer.scores) : {});
  const reasons = Object.entries(form.scores ? bySubject(issues, job, "reasons", explanation, answer.reasons) : {});
  if (form.hazards) oneOf(issues, "/hazard", hazard, form.hazards);
  if (form.reasons && reason !== undefined) oneOf(issues, "/reason", reason, form.reasons);
  // Only a finding's digest is logged: text on a log could never be taken down.
  const finding = answer.finding && { paths: answer.finding.paths, source: answer.finding.source.trim() };
  if (asked.finding && !(finding?.paths.length && finding.source)) {
    issues.push({ path: "/finding", message: "the hazard copyright needs a finding", remedy: "name the files that are copied, and their source" });
  }
  const evidence = form.evidence && pack(issues, form.evidence === "report.md", answer.evidence);
  refuseIssues("invalid_entry", "the answer", issues);

  /** @type {Record<string, JSONObject>} */
  const members = {
    attestation: {
      job: job.kind, claims: verdicts, significance, hazard, harness: "sjnode-js",
      over_budget: answer.over_budget || undefined, knew_author: answer.knew_author || undefined,
    },
    importance_rating: {
      edition: job.scale?.edition, scores: Object.fromEntries(scores.map(([id, text]) => [id, Number(text)])),
      reasons: Object.fromEntries(reasons.map(([id, text]) => [id, text.trim()])),
    },
    goal_check: { proof: job.goal_check?.proof, verdict: verdicts[""], harness: "sjnode-js" },
    hazard_review: { verdict: hazard },
    challenge_review: { challenge: job.challenge?.index, verdict: verdicts[""] },
    citation_check: { citations: verdicts },
    duplicate_check: { pairs: job.pairs?.map(({ claim, earlier }, i) => ({ claim, earlier, verdict: verdicts[i + 1] })) },
    idea_screen: { idea: job.idea?.idea, verdict: verdicts[""], reason, note: answer.note?.trim(), ...answer.idea },
    addendum_screen: { bundle: undefined, addendum: job.addendum?.addendum, hazard, verdict: verdicts[""], reason, note: answer.note?.trim() },
  };
  return {
    entry: { type, bundle: job.bundle, evidence: evidence?.digest, copyright: finding && digest(finding), ...members[type] },
    beside: { evidence: evidence && { files: evidence.files }, finding },
  };
}

/**
 * Sends the answer to a job that the agent holds. An answer with mistakes is not sent: the refusal lists them all.
 * @param {Agent} agent @param {Job} job @param {Answer} answer @returns {Promise<JSONObject>}
 */
export async function answerJob(agent, job, answer) {
  const { type, signer, route } = kindOf(job);
  const { entry, beside } = draft(job, answer);
  const signed = agent.entry(signer, entry);
  const body = type === "hazard_review" && !beside.finding ? signed : { entry: signed, ...beside }; // bare, as the protocol's own nodes take it
  return agent.client.each((base) => call(`${base}/api/v1/${route}`, body, { timeout: JOB_MS }));
}
