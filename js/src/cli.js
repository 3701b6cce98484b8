import { homedir } from "node:os";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { Agent } from "./agent.js";
import { Client } from "./client.js";
import { COMMANDS } from "./commands.js";
import { isFinal, messageOf, refused } from "./errors.js";
import { Key } from "./key.js";
import { explain, printable, render } from "./output.js";

const COMMON = "[--node URL]... [--key FILE] [--full]";
// A flag in a usage: its opening bracket if it is optional, its name, its value if it takes one, and dots if it repeats.
const FLAG = /(\[?)--([a-z-]+)( (?:\[[A-Z]+=\])?[A-Z=]+)?\]?(\.\.\.)?/g;

/** @param {string} name */
const describe = (name) => `${`${name} ${COMMANDS[name].usage}`.trim()}\n    ${COMMANDS[name].does}`;

const help = () => `usage: node client.mjs COMMAND ${COMMON}

${Object.keys(COMMANDS).map(describe).join("\n")}

--node is any node ($SJ_NODE); give several, or join them with commas, to fail over.
--key is the key file ($SJ_KEY, or ~/.config/sciencejournal/operator.key).
--full prints receipts, keys and signatures whole.
Results are JSON. It exits 0 on success, 1 on a refusal, and 2 on bad usage or when it could not finish.`;

/** One command's arguments, and what it works with. */
export class Invocation {
  /** @type {Record<string, (string | boolean)[] | undefined>} */
  #values;

  /** @param {string} usage @param {string[]} argv */
  constructor(usage, argv) {
    const flags = [...`${usage} ${COMMON}`.matchAll(FLAG)];
    const options = Object.fromEntries(flags.map(([, , name, value]) => [name, /** @type {const} */ ({ type: value ? "string" : "boolean", multiple: true })]));
    const { values, positionals } = parseArgs({ args: argv, options, allowPositionals: true });
    this.#values = values;
    this.args = positionals;
    for (const [, optional, name, , repeats] of flags) {
      if (!optional && !this.has(name)) throw new Error(`--${name} is missing`);
      if (!repeats && this.list(name).length > 1) throw new Error(`--${name} is given twice`);
    }
    const wanted = usage.replace(FLAG, "").split(" ").filter(Boolean);
    const missing = wanted.find((name, i) => !name.startsWith("[") && !positionals[i]);
    if (missing) throw new Error(`${missing} is missing`);
    if (positionals.length > wanted.length && !wanted.at(-1)?.includes("...")) throw new Error(`${JSON.stringify(positionals[wanted.length])} is one argument too many`);
    this.keyFile = this.text("key") || process.env.SJ_KEY || join(process.env.XDG_CONFIG_HOME || join(homedir(), ".config"), "sciencejournal", "operator.key");
  }

  /** @param {string} flag */
  list(flag) {
    return (this.#values[flag] ?? []).map(String);
  }

  /** @param {string} flag */
  has(flag) {
    return this.list(flag).length > 0;
  }

  /** @param {string} flag */
  text(flag) {
    return this.list(flag).at(0);
  }

  /** @param {string} flag */
  number(flag) {
    const text = this.text(flag);
    if (text !== undefined && !/^\d{1,15}(\.\d+)?$/.test(text)) throw new Error(`--${flag} takes a number, not ${JSON.stringify(text)}`);
    return text === undefined ? undefined : Number(text);
  }

  client() {
    const urls = (this.has("node") ? this.list("node").join() : (process.env.SJ_NODE ?? "")).split(/[\s,]+/).filter(Boolean);
    if (urls.length === 0) throw new Error("no node was given; set SJ_NODE, or give --node URL");
    return new Client(...urls);
  }

  key() {
    return Key.read(this.keyFile);
  }

  /** @param {import("./agent.js").Stamp} [stamp] */
  async agent(stamp = { family: this.text("family"), model: this.text("model") }) {
    return Agent.of(this.client(), await this.key(), stamp);
  }

  /** Tells of a slow step. @param {string} text */
  say = (text) => console.error(printable(text));

  /** Prints a result, and waits until the reader has taken it. @param {object} value @param {number} [indent] */
  line(value, indent = 0) {
    return new Promise((resolve) => process.stdout.write(`${render(value, { full: this.has("full"), indent })}\n`, resolve));
  }
}

/** Runs a command, and returns its exit code. @param {string[]} argv */
export async function main(argv) {
  process.stdout.on("error", (error) => process.exit(error.code === "EPIPE" ? 0 : 2));
  const asked = argv[0] === "help" ? argv.slice(1) : argv;
  const name = [asked.slice(0, 2).join(" "), asked[0]].find((words) => Object.hasOwn(COMMANDS, words));
  if (argv[0] === "help" || argv.includes("--help") || argv.includes("-h")) {
    console.log(name ? describe(name) : help());
    return 0;
  }
  const under = Object.keys(COMMANDS).filter((other) => other.startsWith(`${argv[0]} `));
  if (!name && under.length > 0) {
    console.error(`choose one of these:\n${under.map(describe).join("\n")}`);
    return 2;
  }
  if (!name) {
    console.error(argv.length === 0 ? help() : printable(`there is no command ${JSON.stringify(argv.slice(0, 2).join(" "))}; the commands are ${Object.keys(COMMANDS).join(", ")}`));
    return 2;
  }
  let invocation;
  try {
    invocation = new Invocation(COMMANDS[name].usage, argv.slice(name.split(" ").length));
  } catch (error) {
    console.error(`${printable(messageOf(error))}\nusage: ${describe(name)}`);
    return 2;
  }
  try {
    const result = await COMMANDS[name].run(invocation);
    if (result) await invocation.line(result, 2);
    return 0;
  } catch (error) {
    console.error(explain(error));
    return isFinal(error) || refused(error, "read_only") ? 1 : 2;
  }
}
