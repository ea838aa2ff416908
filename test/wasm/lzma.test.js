import { globSync, readFileSync } from "node:fs";
import { basename } from "node:path";
import * as fc from "fast-check";
import { compress } from "lzma1";
import * as assert from "uvu/assert";
import * as embeddedModule from "../../dist/binaries/embedded.js";
import { decompressLzma } from "../../dist/wasm/lzma.js";
import { getRepositoryPath } from "../support/project.js";
import { test } from "../support/uvu.js";

test("every embedded binary decodes to the bytes of its .wasm file", () => {
  const embeddedTexts = new Map(Object.entries(embeddedModule));
  const paths = globSync(getRepositoryPath("dist/binaries/*.wasm"));
  assert.is(paths.length, embeddedTexts.size);
  for (const path of paths) {
    const expected = readFileSync(path);
    const embedded = Uint8Array.fromBase64(embeddedTexts.get(basename(path, ".wasm").replaceAll("-", "_")));
    const isCompressed = embedded.length < expected.length;
    assert.ok(expected.equals(isCompressed ? decompressLzma(embedded, expected.length) : embedded), path);
  }
});

test("decompressLzma inverts an independent encoder on random sequences of repeated blocks", async () => {
  const blocks = fc.array(fc.uint8Array({ minLength: 1, maxLength: 300 }), { minLength: 1, maxLength: 8 });
  const property = fc.property(
    blocks,
    fc.array(fc.nat(), { minLength: 1, maxLength: 200, size: "max" }),
    (parts, indices) => {
      const expected = Buffer.concat(indices.map((index) => parts[index % parts.length]));
      return expected.equals(decompressLzma(compress(expected, 3).subarray(14), expected.length));
    },
  );
  await fc.assert(property, { seed: 1, numRuns: 20 });
});

test.run();
