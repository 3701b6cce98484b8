import { canonical, digest, sha256 } from "./json.js";
import { verify } from "./key.js";

/** @import { JSONObject } from "./json.js" */
/** @import { Member, Receipt } from "./types.js" */

/**
 * Reports whether a proof places a leaf at an index of the tree with this size and root.
 * @param {number} index @param {number} size @param {string} leafHash @param {string} root @param {string[]} proof
 */
export function included(index, size, leafHash, root, proof) {
  if (!Number.isSafeInteger(index) || !Number.isSafeInteger(size) || index < 0 || index >= size) return false;
  if (![leafHash, ...proof].every((text) => /^[0-9a-f]{64}$/.test(text))) return false;
  let hash = leafHash;
  let used = 0;
  for (let at = index, last = size - 1; last > 0; at = Math.floor(at / 2), last = Math.floor(last / 2)) {
    if (at === last && at % 2 === 0) continue; // it has no sibling on this level
    if (used === proof.length) return false;
    const sibling = proof[used++];
    hash = sha256(Buffer.from(`01${at % 2 ? sibling + hash : hash + sibling}`, "hex")).toString("hex");
  }
  return used === proof.length && hash === root;
}

/**
 * Throws unless a receipt is a member's, and for an entry with these values.
 * @param {Member[]} members @param {Receipt} receipt @param {JSONObject} values
 */
export function checkReceipt(members, receipt, values) {
  const key = members.find((m) => m.log === receipt.log)?.public_key;
  if (!key || receipt.log !== `log:${sha256(key).toString("hex")}`) throw new Error("the node's receipt is not from a member");
  const head = receipt.tree_head;
  if (head.type !== "tree_head" || head.log !== receipt.log || !verify(key, head)) throw new Error("the node's receipt is not signed by its log");
  const leafHash = sha256(Uint8Array.of(0), canonical(receipt.leaf)).toString("hex");
  if (leafHash !== receipt.leaf_hash || !included(receipt.index, head.size, leafHash, head.root, receipt.inclusion_proof)) {
    throw new Error("the node's receipt does not prove that its log holds the entry");
  }
  for (const [name, value] of Object.entries(values)) {
    if (receipt.leaf.entry[name] !== value) throw new Error(`the node's receipt is for another ${name}`);
  }
}

/** Returns the commitment to a bundle's signed entry. @param {JSONObject} entry @param {string} salt */
export const commitment = (entry, salt) => digest({ entry: { ...entry, sig: digest(entry.sig) }, salt });
