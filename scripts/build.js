// Builds dist/: each assembly/NAME.ts becomes the import "#wasm/NAME", and src/ is transpiled file by file,
// so that a bundler can drop whatever a program does not use. With --debug, the kernels keep their assertions.
import { chmodSync, existsSync, mkdirSync, readdirSync, rmSync } from "node:fs";
import { build } from "esbuild";
import { buildAssignFields } from "./assign-fields.js";
import { buildBinary, writeSharedModules } from "./binaries.js";
import { inlineConstants } from "./inline-constants.js";
import { buildReportAssets } from "./report-assets.js";
import { bundleWithLicenses, RUNTIMES } from "./bundle.js";
import { buildWorkerScripts } from "./worker-scripts.js";

const listSources = (directory, recursive) =>
  readdirSync(directory, { recursive }).filter((file) => file.endsWith(".ts"));

mkdirSync("dist/binaries", { recursive: true });
for (const file of readdirSync("dist", { recursive: true })) {
  const moduleName = /^(?!binaries|assets)(.*?)\.(d\.ts|js)(\.map)?$/.exec(file)?.[1];
  const binaryName = /^binaries.(?!embedded\.|writers\.)(.*?)(-relaxed)?\./.exec(file)?.[1];
  const source = moduleName ? `src/${moduleName}.ts` : binaryName && `assembly/${binaryName}.ts`;
  if (source && !existsSync(source)) rmSync(`dist/${file}`);
}

const transpileOptions = {
  outdir: "dist",
  outbase: "src",
  format: "esm",
  platform: "neutral",
  target: RUNTIMES,
  // The maps point into src/, which is published too.
  sourcemap: true,
  sourcesContent: false,
  logLevel: "warning",
};
await build({
  ...transpileOptions,
  plugins: [inlineConstants],
  entryPoints: listSources("src", true).map((file) => `src/${file}`),
});
// An engine reloads an imported constant at each use, which slows a stream's push. So the stream classes are rebuilt
// with their shared kernel source bundled in and its constants folded (which esbuild does only for a file that
// imports no value).
const portable = /\/steps\/|\/shared-kernel\.js$/;
const keepOtherImports = ({ path, importer }) =>
  importer && !portable.test(path) && !portable.test(importer) ? { path, external: true } : undefined;
await build({
  ...transpileOptions,
  entryPoints: ["src/rolling/rolling-window.ts", "src/rolling/exponential-window.ts"],
  bundle: true,
  minifySyntax: true,
  // A field that is first defined as undefined loses its type, which an engine must then check at each use.
  tsconfigRaw: { compilerOptions: { useDefineForClassFields: false } },
  plugins: [{ name: "portable", setup: (plugin) => plugin.onResolve({ filter: /./ }, keepOtherImports) }],
});
chmodSync("dist/cli/main.js", 0o755);
await buildReportAssets();
buildAssignFields();

const target = process.argv.includes("--debug") ? "debug" : "release";
const embeddedTexts = [await buildBinary("neural", { relaxed: true, target })];
for (const file of listSources("assembly", false)) embeddedTexts.push(await buildBinary(file.slice(0, -3), { target }));
writeSharedModules(embeddedTexts);

await buildWorkerScripts();

// The Web Worker imports nothing, so it also runs where it is served as it stands, as Vite's development server does.
const worker = "dist/workers/quantwasm-worker.js";
await bundleWithLicenses(worker, worker, { allowOverwrite: true });
rmSync(`${worker}.map`);
