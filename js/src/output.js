import { Refusal, messageOf } from "./errors.js";

const HIDDEN = /[\p{Cc}\p{Cf}\p{Co}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}]/gu;

/** @param {string} character */
const escape = (character) => character.split("").map((unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`).join("");

/** Escapes what a reader would not see, or a terminal would obey. @param {string} text */
export const printable = (text) => text.replace(HIDDEN, escape);

/** Keys, signatures and proofs run to thousands of tokens each, and say nothing to a reader. @param {string} _ @param {unknown} value */
function abridge(_, value) {
  if (typeof value === "string") return value.replace(/^(ed25519-ml-dsa-44:[0-9a-f]{8})[0-9a-f]{2680,}$/, "$1…");
  const { tree_head, inclusion_proof, log, index } = Object(value);
  return tree_head && inclusion_proof ? { log, index } : value;
}

/** Returns JSON with no hidden characters. @param {object} value @param {{full: boolean, indent: number}} options */
export const render = (value, { full, indent }) => JSON.stringify(value, full ? undefined : abridge, indent).split("\n").map(printable).join("\n");

/** A node's advice names the commands of sjnode. These are the ones that this client has too. */
const OWN_COMMANDS = new Map(Object.entries({
  "harness job": "job DIR", "key register": "register", credit: "credit", identity: "identity",
  rounds: "rounds", "account EMAIL": "account EMAIL", "team list": "team list",
}));

/** @param {string} message */
const inOwnCommands = (message) => message.replace(/"sjnode ([\w ]+)"/g, (whole, name) => (OWN_COMMANDS.has(name) ? `"node client.mjs ${OWN_COMMANDS.get(name)}"` : whole));

/** Returns an error's text, with a line for each of its issues. @param {unknown} error */
export function explain(error) {
  if (!(error instanceof Refusal)) return printable(messageOf(error));
  const head = `${error.message} (${error.code}${error.retryAfter ? `; try again in ${error.retryAfter} s` : ""})`;
  const issues = error.issues.map((i) => `  ${[i.file, i.path, i.message].filter(Boolean).join(": ")}${i.remedy ? `; ${i.remedy}` : ""}`);
  return [head, ...issues].map(inOwnCommands).map(printable).join("\n");
}
