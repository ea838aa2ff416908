// An esbuild plugin that replaces each unexported numeric constant of a source file with its value. Bundlers do that
// only in a file without imports, and the declarations would add 1 kB to a gzipped bundle of a pipeline.
import { readFileSync } from "node:fs";
import { pathToFileURL } from "node:url";
import { transform } from "esbuild";

const DECLARATION = /^const ([A-Z][A-Z\d_]+) = (\d[\d_]*(?:\.\d+)?(?:e-?\d+)?);$/gm;

async function loadSource({ path }) {
  const define = {};
  // A removed declaration leaves an empty line, so that source maps keep their line numbers.
  const source = readFileSync(path, "utf8").replace(DECLARATION, (_, name, value) => {
    define[name] = value.replaceAll("_", "");
    return "";
  });
  if (!Object.keys(define).length) return undefined;
  const { code } = await transform(source, {
    loader: "ts",
    define,
    sourcefile: pathToFileURL(path).href,
    sourcemap: "inline",
    tsconfigRaw: { compilerOptions: { verbatimModuleSyntax: true } },
  });
  return { contents: code, loader: "js" };
}

export const inlineConstants = {
  name: "inline-constants",
  setup: (plugin) => plugin.onLoad({ filter: /\.ts$/ }, loadSource),
};
