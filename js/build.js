// Bundles src into the file that nodes serve. With --check, it only compares the two.
import { readFileSync, writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";

const target = new URL("../internal/guide/client.mjs", import.meta.url);
const read = (/** @type {string} */ path) => readFileSync(new URL(path, import.meta.url), "utf8");

const { outputFiles, metafile } = await build({
  absWorkingDir: fileURLToPath(new URL(".", import.meta.url)),
  entryPoints: ["src/main.js"],
  bundle: true,
  format: "esm",
  platform: "node",
  target: "node20",
  legalComments: "none", // the whole licences go in the banner
  metafile: true,
  write: false,
});

const libraries = new Set(Object.keys(metafile.inputs).flatMap((path) => /^node_modules\/(@[^/]+\/)?[^/]+/.exec(path)?.[0] ?? []));
const licences = [...libraries].sort().map((dir) => {
  const { name, version } = JSON.parse(read(`${dir}/package.json`));
  return `/*! ${name} ${version}\n\n${read(`${dir}/LICENSE`).trim()}\n*/\n`;
});
const text = [
  "// sjnode's client, for Node 20 or later. Import it, or run: node client.mjs help",
  "// Licensed under Apache-2.0, but for the libraries whose licences follow.",
  '// Code generated from js/src by "npm run build". DO NOT EDIT.\n',
  ...licences,
  outputFiles[0].text,
].join("\n");

if (!process.argv.includes("--check")) {
  writeFileSync(target, text);
} else if (readFileSync(target, "utf8") !== text) {
  console.error('internal/guide/client.mjs is not what js/src builds; run "npm run build" in js, and commit it');
  process.exitCode = 1;
}
