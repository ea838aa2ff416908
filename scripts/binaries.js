// Compiles one AssemblyScript entry and writes its loaders: inline bytes by default, an imported module where
// the runtime forbids compiling from bytes. Compilation is skipped while the files that it read are unchanged.
import { createHash } from "node:crypto";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import {
  collectConstants,
  collectStructs,
  generateLayoutDeclarations,
  generateLayouts,
  generateWriters,
} from "./layouts.js";

const CACHE_DIRECTORY = ".cache/binaries";
/** Base64 hides repeats from gzip, so a binary of at least this size is compressed first. The decoder is 1 kB. */
const MIN_COMPRESSED_BYTES = 3000;
/** The .lzma header, and the first byte of the range coder, which is always 0. */
const LZMA_PREFIX_BYTES = 14;

/**
 * Writes the modules that all loaders share. The base64 texts are the exports of one module, so that they are adjacent
 * in a bundle: gzip codes them and JavaScript with separate Huffman tables, which saves about 1 kB for each binary.
 *
 * @param embeddedTexts The results of `buildBinary`.
 */
export function writeSharedModules(embeddedTexts) {
  writeFileSync("dist/binaries/embedded.js", embeddedTexts.join(""));
  writeFileSync("dist/binaries/writers.js", generateWriters());
}

/**
 * Builds assembly/`entry`.ts into dist/binaries.
 *
 * @param options.relaxed Enables relaxed SIMD, and appends "-relaxed" to the output's name.
 * @param options.target The target in asconfig.json: "release", or "debug" for assertions and function names.
 * @returns The statement that exports the binary as base64, for `writeSharedModules`.
 */
export async function buildBinary(entry, { relaxed = false, target }) {
  const name = relaxed ? `${entry}-relaxed` : entry;
  const flags = ["--target", target, ...(relaxed ? ["--enable", "simd,relaxed-simd"] : [])];
  const cacheFile = `${CACHE_DIRECTORY}/${name}.${target}.json`;
  const compiled = readCache(cacheFile) ?? (await compileEntry(`assembly/${entry}.ts`, flags, cacheFile));
  const { base64, lzmaBase64 } = compiled;
  const bytes = Uint8Array.fromBase64(base64);
  const exportName = name.replaceAll("-", "_");
  const generateLoader = (importClause, binary) =>
    `import ${importClause};\nexport * from "./${name}.layouts.js";\nexport default ${binary};\n`;
  const files = {
    wasm: bytes,
    "layouts.js": generateLayouts(compiled),
    js: generateLoader(
      `{ ${exportName} } from "./embedded.js";\nimport { createEmbeddedBinary } from "../wasm/binary.js"${lzmaBase64 ? ';\nimport { decompressLzma } from "../wasm/lzma.js"' : ""}`,
      `/* @__PURE__ */ createEmbeddedBinary(${exportName}, ${findMemoryFlagsOffset(bytes)}${lzmaBase64 ? `, (stream) => decompressLzma(stream, ${bytes.length})` : ""})`,
    ),
    "workerd.js": generateLoader(`module from "./${name}.wasm"`, "{ compile: () => module }"),
    // Next.js compiles the module outside its sandbox, where the loader's instanceof would take it for bytes.
    "edge-light.js": generateLoader(
      `module from "./${name}.wasm?module"`,
      "{ compile: () => Object.setPrototypeOf(module, WebAssembly.Module.prototype) }",
    ),
    "d.ts": `export type Kernels = typeof kernels;
declare namespace kernels {\n${compiled.declarations.replaceAll("export declare", "export")}}
declare const binary: { compile(shared: boolean): WebAssembly.Module; readonly kernels?: Kernels };
export default binary;\n${generateLayoutDeclarations(compiled)}`,
  };
  for (const [extension, content] of Object.entries(files))
    writeFileSync(`dist/binaries/${name}.${extension}`, content);
  return `export const ${exportName} = "${lzmaBase64 ?? base64}";\n`;
}

async function compressBinary(bytes) {
  if (bytes.length < MIN_COMPRESSED_BYTES) return undefined;
  const { compress } = await import("lzma1");
  return compress(bytes).subarray(LZMA_PREFIX_BYTES);
}

/** Removes the exports of `constants`, which JavaScript has inlined, and renumbers locals so that `bytes` compresses better. */
async function shrinkBinary(bytes, constants) {
  const { default: binaryen } = await import("assemblyscript/binaryen");
  const { BulkMemory, BulkMemoryOpt, MutableGlobals, NontrappingFPToInt, RelaxedSIMD, SIMD128, SignExt } =
    binaryen.Features;
  const module = binaryen.readBinary(bytes);
  module.setFeatures(
    BulkMemory | BulkMemoryOpt | MutableGlobals | NontrappingFPToInt | RelaxedSIMD | SIMD128 | SignExt,
  );
  for (const name of Object.keys(constants)) module.removeExport(name);
  module.runPasses(["remove-unused-module-elements", "reorder-functions", "reorder-locals"]);
  return module.emitBinary();
}

function hashFiles(files) {
  const hash = createHash("sha256");
  for (const file of files) hash.update(existsSync(file) ? readFileSync(file) : "");
  return hash.digest("hex");
}

/** Returns the compilation in `cacheFile`, or undefined if there is none or one of its inputs has changed. */
function readCache(cacheFile) {
  if (!existsSync(cacheFile)) return undefined;
  const compiled = JSON.parse(readFileSync(cacheFile, "utf8"));
  return compiled.digest === hashFiles(compiled.inputs) ? compiled : undefined;
}

async function compileEntry(entryFile, flags, cacheFile) {
  const { default: asc } = await import("assemblyscript/asc");
  const inputs = ["scripts/binaries.js", "scripts/layouts.js", "node_modules/assemblyscript/package.json"];
  const outputs = {};
  let structs;
  class StructCollector {
    async afterCompile() {
      structs = await collectStructs(this.program);
    }
  }
  const { error, stderr } = await asc.main(
    [entryFile, "assembly/common/heap.ts", "--outFile", "out.wasm", "--bindings", "esm", ...flags],
    {
      transforms: [StructCollector],
      readFile(file) {
        if (!existsSync(file)) return null;
        inputs.push(file);
        const source = readFileSync(file, "utf8");
        return file.startsWith("src/") ? toAssemblyScript(source) : source;
      },
      writeFile: (file, content) => void (outputs[file] = content),
    },
  );
  // Warnings count as failures: the compiler is the only checker that reads assembly/.
  if (error || stderr.toString()) {
    console.error(stderr.toString() || error);
    process.exit(1);
  }
  const constants = collectConstants(outputs["out.wasm"]);
  const isDebug = flags.includes("debug");
  const bytes = isDebug ? outputs["out.wasm"] : await shrinkBinary(outputs["out.wasm"], constants);
  const compiled = {
    inputs,
    digest: hashFiles(inputs),
    base64: bytes.toBase64(),
    lzmaBase64: isDebug ? undefined : (await compressBinary(bytes))?.toBase64(),
    declarations: outputs["out.d.ts"].replace(/^export declare const [A-Z][A-Z\d_]*: \{[^}]*\};$/gm, ""),
    structs,
    constants,
  };
  mkdirSync(CACHE_DIRECTORY, { recursive: true });
  writeFileSync(cacheFile, JSON.stringify(compiled));
  return compiled;
}

/**
 * Rewrites the imports and decorator comments of shared kernel source (see src/core/shared-kernel.ts). It also removes
 * definite assignment assertions, for which AssemblyScript would trap on a field whose value is address 0.
 */
function toAssemblyScript(source) {
  return source
    .replace(/^import [^;]*;/gm, (statement) =>
      statement
        .replaceAll("type ", "")
        .replace("/core/shared-kernel.js", "/../assembly/common/shared-kernel")
        .replace('.js"', '"'),
    )
    .replace(/^\/\/ (@inline|@unmanaged)$/gm, "$1")
    .replace(/^( {2}\w+)!:/gm, "$1:");
}

/** Byte offset of the flags of the env.memory import, the only byte in which a threaded binary differs. */
function findMemoryFlagsOffset(bytes) {
  const memoryImport = Buffer.from("\x03env\x06memory\x02", "latin1");
  return Buffer.from(bytes).indexOf(memoryImport) + memoryImport.length;
}
