import { join } from "node:path";
import { claimIDs } from "./bundle.js";
import { create, mustBeNew, staged } from "./download.js";
import { Refusal, messageOf } from "./errors.js";
import { readRegular } from "./folder.js";
import { formOf } from "./form.js";
import { CALL_MS, call, fetchFile } from "./http.js";
import { canonical, digestBytes, isDigest } from "./json.js";
import { render } from "./output.js";
import { MAX_BUNDLE_BYTES, MAX_FILE_BYTES, checkPaths, checkPortable } from "./paths.js";

/** @import { Agent, Stamp } from "./agent.js" */
/** @import { Job } from "./types.js" */

/** @typedef {{job: null, retry_after_seconds: number, limited_by?: string[], paused?: string, qualification?: {message: string, retake_at?: string}}} NoJob */

/** Allows for a job's inline files, and for an answer's evidence. */
export const JOB_MS = 10 * CALL_MS;

/**
 * Asks for a job. While the agent holds one it gets the same again, with fresh links.
 * @param {Agent} agent
 * @param {{minutes?: number, gpu?: boolean, download_mb?: number, software?: string[], unfiltered?: string[], importance?: boolean, ideas?: boolean}} [can]
 * @returns {Promise<Job | NoJob>}
 */
export async function takeJob(agent, { minutes = 60, gpu = false, download_mb = 100, software = [], unfiltered = [], importance = true, ideas = false } = {}) {
  const can = { minutes, gpu, download_mb, software, unfiltered, importance, ideas };
  try {
    return await agent.client.each(async (base) => {
      /** @type {Job | NoJob} */
      const offer = await call(`${base}/api/v1/jobs`, agent.request({ type: "job_request", can }), { timeout: JOB_MS });
      for (const link of Object.values((offer.job !== null && offer.downloads) || {})) {
        if (link.url.startsWith("/")) link.url = base + link.url;
      }
      return offer;
    });
  } catch (error) {
    if (error instanceof Refusal && error.code === "rate_limited" && error.retryAfter > 0) {
      return { job: null, retry_after_seconds: error.retryAfter, paused: error.message };
    }
    throw error;
  }
}

/**
 * Hands back a job: by default the one that the agent holds.
 * @param {Agent} agent
 * @param {string} reason "conflict", or the area in which a content filter stopped the model
 * @param {string} [job]
 * @returns {Promise<{job: string, kind: string}>}
 */
export function releaseJob(agent, reason, job) {
  const why = reason === "conflict" ? { conflict: true } : { blocked: reason };
  return agent.client.each((base) => call(`${base}/api/v1/jobs/release`, agent.request({ type: "job_release", job, ...why })));
}

/** Returns a job's inline files by their paths in its folder, once all its paths and links are seen to be safe. @param {Job} job */
function inlineFiles({ bundle, addendum, idea, files = {}, downloads = {}, challenge, paper, reviews = [] }) {
  const evidence = challenge?.evidence ?? {};
  const [issue] = [...checkPaths([...Object.keys(files), ...Object.keys(downloads)]), ...checkPortable(Object.keys(evidence))];
  if (issue) throw new Error(`${issue.file ?? "its files"}: ${issue.message}`);
  let total = 0;
  for (const [path, { digest, bytes, method }] of Object.entries(downloads)) {
    if (!isDigest(digest) || !(bytes >= 0 && bytes <= MAX_FILE_BYTES) || (total += bytes) > MAX_BUNDLE_BYTES || (method && method !== "GET")) {
      throw new Error(`the link to ${path} is not a GET of a file with a digest and an allowed size`);
    }
  }
  /** @type {Map<string, Buffer>} */
  const inline = new Map();
  for (const [path, text] of Object.entries(files)) inline.set(`bundle/${path}`, Buffer.from(text, "base64"));
  for (const [path, text] of Object.entries(evidence)) inline.set(`challenge/${path}`, Buffer.from(text, "base64"));
  if (idea?.title) {
    // Or a host could show one idea, and collect a verdict on another.
    const entry = { type: "idea", text: digestBytes(Buffer.from(canonical({ title: idea.title, details: idea.details }))) };
    if (digestBytes(Buffer.from(canonical(entry))).replace("sha256", "idea") !== idea.idea) throw new Error("its words do not give the idea's ID");
    inline.set("idea/text.md", Buffer.from(`${[idea.title, idea.details ?? []].flat().join("\n\n")}\n`));
  }
  if (addendum?.text) inline.set("addendum/text.md", Buffer.from(addendum.text));
  if (typeof bundle === "object" && bundle.paper) inline.set("bundle/paper.md", Buffer.from(bundle.paper));
  if (paper) inline.set("bundle/paper.md", Buffer.from(paper));
  for (const [i, { report }] of reviews.entries()) if (report) inline.set(`reviews/${i + 1}.md`, Buffer.from(report));
  return inline;
}

/**
 * Writes a job into a new folder: the work in bundle/, a challenger's evidence in challenge/, an
 * addendum in addendum/ and a rater's reading in reviews/, all read-only, with the rest in job.json, which it also returns. The files
 * must give the claim IDs that the verifier is to sign, or a host could show one claim and collect
 * a verdict on another.
 * @param {Job} job @param {string} dir @param {Stamp} [stamp] the model that took it, which must also answer it
 */
export async function saveJob(job, dir, stamp) {
  await mustBeNew(dir);
  const { files = {}, downloads = {}, challenge, ...rest } = job;
  try {
    const saved = { ...rest, paper: undefined, reviews: job.reviews?.map((r) => ({ ...r, report: undefined })), challenge: challenge && { ...challenge, evidence: undefined }, form: formOf(job), stamp };
    const inline = inlineFiles(job);
    await staged(dir, async (draft) => {
      for (const [path, data] of inline) await create(join(draft, path), 0o444, (write) => write(data));
      for (const [path, link] of Object.entries(downloads)) await create(join(draft, "bundle", path), 0o444, (write) => fetchFile(link, link.bytes, write));
      if (!["addendum_screen", "importance_rating", "idea_screen", "goal_check"].includes(job.kind)) {
        const digests = Object.fromEntries([
          ...Object.keys(files).map((path) => [path, digestBytes(inline.get(`bundle/${path}`) ?? "")]),
          ...Object.entries(downloads).map(([path, link]) => [path, link.digest]),
        ]);
        const derived = await claimIDs(digests, (path) => readRegular(join(draft, "bundle"), path));
        if (canonical(derived) !== canonical((job.claims ?? []).map(({ local_id, claim_id }) => ({ local_id, claim_id })))) {
          throw new Error("its files do not give the claim IDs that it asks about");
        }
      }
      await create(join(draft, "job.json"), 0o644, (write) => write(`${render(saved, { full: true, indent: 2 })}\n`));
    });
    return saved;
  } catch (cause) {
    throw new Error(`cannot save ${job.job}: ${messageOf(cause)}; ask for it again, or hand it back`, { cause });
  }
}
