import { randomBytes } from "node:crypto";
import { mkdir, readFile, stat, writeFile } from "node:fs/promises";
import { dirname } from "node:path";
import { ed25519 } from "@noble/curves/ed25519.js";
import { ml_dsa44 } from "@noble/post-quantum/ml-dsa.js";
import { canonical, digestBytes } from "./json.js";

/** @import { JSONObject } from "./json.js" */

const SCHEME = "ed25519-ml-dsa-44:";
const MAX_KEY_FILE = 4096;

/** @param {Uint8Array[]} halves */
const encode = (...halves) => SCHEME + Buffer.concat(halves).toString("hex");

/** @param {unknown} text @param {number} size */
function decode(text, size) {
  const wellFormed = typeof text === "string" && new RegExp(`^${SCHEME}[0-9a-f]{${2 * size}}$`).test(text);
  return wellFormed ? Buffer.from(text.slice(SCHEME.length), "hex") : undefined;
}

/** An operator's secret key: Ed25519 and ML-DSA-44 together. */
export class Key {
  #secret;
  #lattice;

  /** @param {Uint8Array} [secret] the two seeds, of 32 bytes each; by default new ones */
  constructor(secret = randomBytes(64)) {
    if (secret.length !== 64) throw new Error(`a secret key has 64 bytes, not ${secret.length}`);
    this.#secret = Buffer.from(secret);
    const { publicKey, secretKey } = ml_dsa44.keygen(this.#secret.subarray(32));
    this.#lattice = secretKey;
    this.public = encode(ed25519.getPublicKey(this.#secret.subarray(0, 32)), publicKey);
    this.digest = digestBytes(this.public);
  }

  /** Signs deterministically, so a call that is repeated gives the same entry and the same receipt. @param {string} text */
  sign(text) {
    const message = Buffer.from(text);
    return encode(ed25519.sign(message, this.#secret.subarray(0, 32)), ml_dsa44.sign(message, this.#lattice, { extraEntropy: false }));
  }

  /** Returns a copy of an object with its "sig". @param {JSONObject} object @returns {JSONObject} */
  signed(object) {
    return { ...object, sig: this.sign(canonical({ ...object, sig: undefined })) };
  }

  /** Reads a key file, which is the same as that of the sjnode command. @param {string} path */
  static async read(path) {
    const info = await stat(path).catch((cause) => {
      throw cause.code === "ENOENT" ? new Error(`there is no key at ${path}; make one with "key new"`) : cause;
    });
    const text = info.isFile() && info.size <= MAX_KEY_FILE ? (await readFile(path, "utf8")).trim() : "";
    if (!/^[0-9a-f]{128}$/i.test(text)) throw new Error(`${path} is not a key file, which holds 128 hex digits and nothing else`);
    if (process.platform !== "win32" && info.mode & 0o077) throw new Error(`the key file ${path} is open to other users; run chmod 600 on it`);
    return new Key(Buffer.from(text, "hex"));
  }

  /** Writes a new key file, and the folders above it. It never overwrites. @param {string} path */
  async write(path) {
    await mkdir(dirname(path), { recursive: true, mode: 0o700 });
    await writeFile(path, `${this.#secret.toString("hex")}\n`, { flag: "wx", mode: 0o600, flush: true }).catch((cause) => {
      throw cause.code === "EEXIST" ? new Error(`${path} exists, and a key is never overwritten; choose another file`) : cause;
    });
  }
}

/** Reports whether both halves of an object's "sig" sign the rest of it. @param {string} publicKey @param {JSONObject} object */
export function verify(publicKey, { sig, ...rest }) {
  const [key, signature] = [decode(publicKey, 32 + 1312), decode(sig, 64 + 2420)];
  if (!key || !signature) return false;
  const message = Buffer.from(canonical(rest));
  return (
    ed25519.verify(signature.subarray(0, 64), message, key.subarray(0, 32), { zip215: true }) &&
    ml_dsa44.verify(signature.subarray(64), message, key.subarray(32))
  );
}
