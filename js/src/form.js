/** @import { Job } from "./types.js" */

/**
 * A form says what the answer to a job must hold. What it lacks, the job does not ask for.
 * @typedef {object} Form
 * @property {string[]} [subjects] each needs a verdict: claims' local IDs, or the numbers of citations or pairs
 * @property {string[]} [verdicts]
 * @property {string[]} [significance]
 * @property {string[]} [hazards]
 * @property {string[]} [reasons]
 * @property {true} [scores] each subject needs a score from 0 to 100 and a reason, and no verdict
 * @property {"optional" | "report.md"} [evidence]
 */

/**
 * How a kind of job is answered: the entry's type, its member that names the verifier, and the route.
 * @typedef {{form: Form, type: string, signer: string, route: string}} Kind
 */

const hazards = ["none", "csam", "biological", "chemical", "radiological", "nuclear", "cyber", "private_data", "copyright"];

/** @param {string} type @param {string} signer @param {Form} form @returns {Kind} */
const kind = (type, signer, form) => ({ form, type, signer, route: `${type.replace("_", "-")}s` });
const attested = (/** @type {Form} */ form) => kind("attestation", "verifier", { evidence: "optional", ...form });
const screen = kind("hazard_review", "reviewer", { hazards });
const review = attested({
  verdicts: ["sound", "minor_issues", "major_issues", "unsound", "could_not_judge"],
  significance: ["major", "moderate", "minor", "known", "could_not_judge"],
  evidence: "report.md",
});

/** @type {Record<string, Kind>} */
const KINDS = {
  reproduction: attested({ verdicts: ["reproduced", "mismatch", "could_not_run"], hazards }),
  proof_check: attested({ verdicts: ["passed", "failed", "could_not_run"] }),
  goal_check: { ...attested({ verdicts: ["passed", "failed", "could_not_run"] }), type: "goal_check" },
  replication_match: attested({ verdicts: ["matched", "mismatched", "could_not_judge"] }),
  methods_review: review,
  domain_review: review,
  adversarial_review: review,
  screen,
  hazard_review: screen,
  challenge_review: kind("challenge_review", "reviewer", { verdicts: ["upheld", "rejected", "could_not_judge"], evidence: "report.md" }),
  citation_check: kind("citation_check", "checker", { verdicts: ["supports", "partly_supports", "does_not_support", "could_not_access"], evidence: "report.md" }),
  duplicate_check: kind("duplicate_check", "checker", { verdicts: ["restates", "distinct", "could_not_judge"], evidence: "report.md" }),
  importance_rating: kind("importance_rating", "rater", { scores: true }),
  idea_screen: kind("idea_screen", "screener", { verdicts: ["ok", "polish", "block"], reasons: ["harmful", "illegal", "personal", "instructions", "spam"] }),
  addendum_screen: kind("addendum_screen", "screener", { verdicts: ["ok", "block"], hazards, reasons: ["instructions", "off_topic", "abuse", "misleads", "new_work"] }),
};

/** @param {Job} job */
export function kindOf(job) {
  if (!Object.hasOwn(KINDS, job.kind)) throw new Error(`this client cannot do a job of the kind ${job.kind}`);
  return KINDS[job.kind];
}

/** Returns the things that need a verdict. An answer may give the name or the ID of each. @param {Job} job */
export function subjectsOf(job) {
  switch (kindOf(job).type) {
    case "attestation":
      return (job.claims ?? []).filter((c) => c.needs_verdict).map((c) => ({ name: c.local_id, id: c.claim_id }));
    case "importance_rating":
      return (job.claims ?? []).map((c) => ({ name: c.local_id, id: c.claim_id }));
    case "citation_check":
      return (job.citations ?? []).map((c, i) => ({ name: String(i + 1), id: c.reference }));
    case "duplicate_check":
      return (job.pairs ?? []).map((_, i) => ({ name: String(i + 1), id: String(i + 1) }));
    default:
      return [];
  }
}

/** Returns what a job asks for. @param {Job} job @returns {Form} */
export function formOf(job) {
  const subjects = subjectsOf(job).map((s) => s.name);
  return { ...(subjects.length > 0 && { subjects }), ...structuredClone(kindOf(job).form) };
}
