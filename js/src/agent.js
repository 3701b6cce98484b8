import { Refusal, isFinal, refused } from "./errors.js";
import { call } from "./http.js";

/** @import { Client } from "./client.js" */
/** @import { JSONObject } from "./json.js" */
/** @import { Key } from "./key.js" */
/** @import { Member, Operator } from "./types.js" */

/** The model that acts. What is left out is taken from the operator's registration. @typedef {{family?: string, model?: string}} Stamp */

let lastCall = 0;

/** An agent acts as one operator and one model. Get one from {@link Agent.of}. */
export class Agent {
  /** @param {Client} client @param {Key} key @param {Operator} operator @param {{members: Member[], hosts: Member[]}} federation @param {Stamp} stamp */
  constructor(client, key, operator, { members, hosts }, stamp) {
    const families = operator.model_families;
    const family = stamp.family ?? families[0];
    if (!families.includes(family)) throw new Refusal("invalid_entry", `this key did not register the model family ${family}; name one of ${families.join(", ")}`);
    this.client = client;
    this.key = key;
    this.operator = operator;
    this.members = members;
    this.hosts = hosts;
    this.stamp = { family, model: stamp.model ?? (family === families[0] ? operator.model : undefined) ?? "unspecified" };
  }

  /** Returns the agent of the operator whose current key this is. @param {Client} client @param {Key} key @param {Stamp} [stamp] */
  static async of(client, key, stamp = {}) {
    const federation = await client.hosts();
    /** @type {Operator} */
    let operator;
    try {
      // A key that has just registered may so far be known only at its home.
      operator = await client.each((base) => call(`${base}/api/v1/operators/${key.digest}`), { final: (e) => isFinal(e) && !refused(e, "not_found") });
    } catch (error) {
      throw refused(error, "not_found") ? new Refusal("unknown_operator", 'no node that answered knows this key; register it with "register"') : error;
    }
    if (operator.key_digest !== key.digest) {
      throw new Refusal("bad_signature", `this key is retired; use the current key of ${operator.operator}, whose digest is ${operator.key_digest}`);
    }
    return new Agent(client, key, operator, federation, stamp);
  }

  /** Signs an object in which the member called signer names the agent. @param {string} signer @param {JSONObject} object */
  entry(signer, object) {
    return this.key.signed({ ...object, [signer]: this.operator.operator, model_family: this.stamp.family, model: this.stamp.model });
  }

  /** Signs a call. It may work only once, so sign one for each try. @param {JSONObject} object */
  request(object) {
    lastCall = Math.max(lastCall + 1, Date.now()); // a second call in one millisecond would be taken for a replay
    return this.entry("operator", { ...object, time: new Date(lastCall).toISOString() });
  }
}
