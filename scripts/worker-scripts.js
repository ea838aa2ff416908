// Bundles the scripts of Node's threads into strings, as the imports "#assets/kernel-script" and "#training-script".
// A thread that starts from a string needs no file at run time, so it also starts from inside a user's server bundle.
import { readFileSync, writeFileSync } from "node:fs";
import { bundleWithLicenses } from "./bundle.js";

/** The training script contains `trainAsync`, which imports that script but is never called on a thread. */
const omitTrainingScript = {
  name: "omit-training-script",
  setup(plugin) {
    plugin.onResolve({ filter: /^#training-script$/ }, ({ path }) => ({ path, namespace: "omitted" }));
    plugin.onLoad({ filter: /./, namespace: "omitted" }, () => ({ contents: 'export const script = "";' }));
  },
};

async function buildScript(name, entry, conditions = []) {
  const outfile = `dist/assets/${name}.js`;
  await bundleWithLicenses(entry, outfile, {
    platform: "node",
    format: "cjs",
    conditions,
    plugins: [omitTrainingScript],
    // Function names are kept for stack traces.
    minify: false,
    minifySyntax: true,
    minifyWhitespace: true,
  });
  writeFileSync(outfile, `export const script = ${JSON.stringify(readFileSync(outfile, "utf8"))};\n`);
  writeFileSync(`dist/assets/${name}.d.ts`, "export declare const script: string;\n");
}

export async function buildWorkerScripts() {
  await buildScript("kernel-script", "dist/wasm/kernel-worker.js");
  await Promise.all([
    buildScript("training-script", "dist/workers/node-worker.js"),
    buildScript("training-script-relaxed", "dist/workers/node-worker.js", ["quantwasm-relaxed"]),
  ]);
}
