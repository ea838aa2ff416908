import { readFileSync } from "node:fs";
import { runInNewContext } from "node:vm";
import { gzipSync } from "node:zlib";
import { build } from "esbuild";
import { test } from "../support/uvu.js";
import * as assert from "uvu/assert";
import { getRepositoryPath } from "../support/project.js";

/** The dependencies that the root entry may import. */
const ALLOWED_DEPENDENCIES = ["fft.js", "jsep", "leven", "valibot"];

/** Builds a browser bundle of the root entry's `names`. A Node module in it would fail the build. */
async function buildBundle(names, options) {
  const { outputFiles, metafile } = await build({
    stdin: { contents: `export ${names} from "quantwasm";`, resolveDir: getRepositoryPath() },
    bundle: true,
    minify: true,
    format: "esm",
    outdir: "out",
    write: false,
    metafile: true,
    ...options,
  });
  const { text } = outputFiles.find(({ path }) => path.endsWith(".js"));
  return { text, gzipped: gzipSync(text, { level: 9 }).length, inputs: Object.keys(metafile.inputs) };
}

const importText = (text) => import(`data:text/javascript,${encodeURIComponent(text)}`);

for (const [name, budget] of Object.entries({ ReturnsModel: 150_000, ema: 15_000 })) {
  test(`${name} is at most ${budget / 1000} kB minified and gzipped, with its WebAssembly`, async () => {
    const { text, gzipped } = await buildBundle(`{ ${name} }`);
    assert.ok(gzipped <= budget, `it is ${gzipped} bytes`);
    assert.type((await importText(text))[name], "function");
  });
}

test("a program that uses only QuantwasmError bundles to under 1 kB", async () => {
  const { text } = await buildBundle("{ QuantwasmError }");
  assert.ok(text.length < 1000, `it is ${text.length} bytes`);
});

test("the root entry reaches no heavy dependency, reader, Node module or worker, and compiles no JavaScript", async () => {
  const { text, inputs } = await buildBundle("*");
  const packages = new Set(inputs.flatMap((file) => /node_modules\/((@[^/]+\/)?[^/]+)/.exec(file)?.[1] ?? []));
  assert.equal(
    [...packages].filter((name) => !ALLOWED_DEPENDENCIES.includes(name)),
    [],
  );
  assert.equal(
    inputs.filter((file) => /dist\/(io|cli|workers|report|training\/(queue|threads))\//.test(file)),
    [],
  );
  assert.not.match(text, /\beval\(|\bFunction\(|new Worker\(/);
});

for (const [condition, suffix] of Object.entries({ workerd: ".wasm", "edge-light": ".wasm?module" })) {
  test(`under ${condition}, WebAssembly is imported as ${suffix} and never compiled from bytes`, async () => {
    // Edge bundlers may add the `node` or `browser` condition, and the edge condition must take precedence.
    const { text, inputs } = await buildBundle("*", {
      conditions: [condition, "node", "browser"],
      loader: { ".wasm": "copy" },
    });
    const imports = Array.from(text.matchAll(/\bimport \S+ from"([^"]+)"/g), ([, path]) => path);
    assert.ok(imports.length > 0 && imports.every((path) => path.endsWith(suffix)), imports.join());
    assert.not.ok(inputs.some((file) => file.endsWith("wasm/binary.js")));
  });
}

test("under edge-light, a module compiled in another realm runs, as Next.js provides it", async () => {
  const options = { conditions: ["edge-light"], external: ["*.wasm?module"], format: "cjs" };
  const { text } = await buildBundle("{ ema }", options);
  const require = (path) =>
    new WebAssembly.Module(readFileSync(getRepositoryPath("dist/binaries", path.split("?")[0])));
  const last = runInNewContext(`${text};module.exports.ema(Array(1000).fill(3), { span: 5 })[999]`, {
    require,
    module: {},
    TextDecoder,
  });
  assert.is(last, 3);
});

test("in a page, trainAsync throws an error that names useWorkers", async () => {
  const { Booster } = await importText((await buildBundle("{ Booster }")).text);
  assert.match(await Booster.trainAsync([[1]], [1]).catch((error) => error.message), "call useWorkers()");
});

test.run();
