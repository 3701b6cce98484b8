/** @typedef {{file?: string, path?: string, message: string, remedy?: string}} Issue */

/** A refusal: by a node, or by the client's own check. */
export class Refusal extends Error {
  /**
   * @param {string} code
   * @param {string} message
   * @param {{status?: number, issues?: Issue[], retryAfter?: number}} [more]
   */
  constructor(code, message, { status = 0, issues = [], retryAfter = 0 } = {}) {
    super(message);
    this.name = "Refusal";
    this.code = code;
    /** The HTTP status, or 0 if no node was asked. */
    this.status = status;
    this.issues = issues;
    /** In how many seconds the call may succeed. */
    this.retryAfter = retryAfter;
  }
}

/** Reports whether another member would only say the same. @param {unknown} error */
export const isFinal = (error) => error instanceof Refusal && error.status < 500 && error.status !== 429 && error.code !== "read_only";

/** @param {unknown} error @param {string} code */
export const refused = (error, code) => error instanceof Refusal && error.code === code;

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

/** Throws the issues, if there are any. @param {string} code @param {string} what @param {Issue[]} issues */
export function refuseIssues(code, what, issues) {
  if (issues.length > 0) {
    throw new Refusal(code, `${what} has ${issues.length} problem${issues.length === 1 ? "" : "s"}`, { issues: issues.slice(0, 200) });
  }
}

/**
 * Makes one error of the failures at several nodes. It has the code of a refusal among
 * them, unless that only says that a follower takes no work.
 * @param {unknown[]} failures
 * @param {string} [advice]
 */
export function combined(failures, advice) {
  const telling = failures.filter((f) => !refused(f, "read_only"));
  const shown = telling.length > 0 ? telling : failures;
  const message = [...new Set(shown.map(messageOf)), ...(advice ? [advice] : [])].join("; ");
  const refusal = shown.find((f) => f instanceof Refusal);
  return refusal ? new Refusal(refusal.code, message, refusal) : new Error(message);
}
