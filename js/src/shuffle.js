// The Go client draws a bundle's host with math/rand/v2 over ChaCha8Rand (c2sp.org/chacha8rand).
// This draws the same order, so that a bundle sent by both is sealed, and paid for, once.

const SIGMA = [0x61707865, 0x3320646e, 0x79622d32, 0x6b206574];
const QUARTERS = [[0, 4, 8, 12], [1, 5, 9, 13], [2, 6, 10, 14], [3, 7, 11, 15], [0, 5, 10, 15], [1, 6, 11, 12], [2, 7, 8, 13], [3, 4, 9, 14]];

/** @param {number[]} key @param {number} counter */
function block(key, counter) {
  const x = Uint32Array.of(...SIGMA, ...key, counter, 0, 0, 0);
  for (let round = 0; round < 8; round += 2) {
    for (const [a, b, c, d] of QUARTERS) {
      for (const [sum, term, mixed, bits] of [[a, b, d, 16], [c, d, b, 12], [a, b, d, 8], [c, d, b, 7]]) {
        x[sum] += x[term];
        const v = x[mixed] ^ x[sum];
        x[mixed] = (v << bits) | (v >>> (32 - bits));
      }
    }
  }
  key.forEach((word, i) => (x[4 + i] += word));
  return x;
}

/** @param {Buffer} seed @returns {Generator<bigint, never>} */
function* stream(seed) {
  let key = Array.from({ length: 8 }, (_, i) => seed.readUInt32LE(4 * i));
  for (;;) {
    const blocks = Array.from({ length: 16 }, (_, counter) => block(key, counter));
    // Each four blocks are interleaved by word, and the last eight words are the next key.
    const words = Array.from({ length: 256 }, (_, i) => blocks[4 * (i >> 6) + (i & 3)][(i >> 2) & 15]);
    key = words.splice(248);
    for (let i = 0; i < words.length; i += 2) yield BigInt(words[i]) | (BigInt(words[i + 1]) << 32n);
  }
}

/** Returns the items in the order that a 32-byte seed gives. @template T @param {T[]} items @param {Buffer} seed */
export function shuffled(items, seed) {
  const random = stream(seed);
  const below = (/** @type {bigint} */ n) => {
    if ((n & (n - 1n)) === 0n) return random.next().value & (n - 1n);
    for (;;) {
      const product = random.next().value * n;
      if (BigInt.asUintN(64, product) >= (1n << 64n) % n) return product >> 64n;
    }
  };
  const order = [...items];
  for (let i = order.length - 1; i > 0; i--) {
    const j = Number(below(BigInt(i + 1)));
    [order[i], order[j]] = [order[j], order[i]];
  }
  return order;
}
