import { spawn, spawnSync } from "node:child_process";
import { mkdtempDisposableSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { PYTHON } from "./environment.js";

const DTYPES = { Float64Array: "float64", Float32Array: "float32", Int32Array: "int32", Uint8Array: "uint8" };
const PYTHONPATH = fileURLToPath(new URL("../../bench/peers", import.meta.url));

/** Encodes `request` as a JSON line. Its typed arrays go to temporary files, which disposal removes. */
function encodeRequest(request) {
  const directory = mkdtempDisposableSync(join(tmpdir(), "quantwasm-"));
  let count = 0;
  const line = JSON.stringify(request, (_, value) => {
    if (!ArrayBuffer.isView(value)) return value;
    const file = join(directory.path, `${count++}.bin`);
    writeFileSync(file, value);
    return { $file: file, dtype: DTYPES[value.constructor.name] };
  });
  return { line: `${line}\n`, [Symbol.dispose]: directory.remove };
}

const decodeReply = (line) => JSON.parse(line, (_, value) => (value?.$number ? Number(value.$number) : value));

/**
 * Runs a script that talks through bench/peers/bridge.py and returns its reply. Typed arrays anywhere in the request
 * arrive as numpy arrays.
 */
export function runPython(script, request = {}, env = process.env, python = PYTHON) {
  using encoded = encodeRequest(request);
  const options = { input: encoded.line, env: { ...env, PYTHONPATH }, encoding: "utf8", maxBuffer: 2 ** 29 };
  const run = spawnSync(python, [script], options);
  if (run.error?.code === "ENOENT") throw run.error;
  if (run.status !== 0) throw new Error(`${script} failed:\n${run.stderr}`);
  return decodeReply(run.stdout.trimEnd().split("\n").at(-1));
}

/** Starts a script that answers one request after another, until it is disposed of. */
export function startPython(script, env = process.env, python = PYTHON) {
  const child = spawn(python, [script], { env: { ...env, PYTHONPATH } });
  let failure;
  for (const source of [child, child.stdin]) source.on("error", (error) => (failure ??= error));
  const stderr = text(child.stderr);
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
  return {
    async sendRequest(request) {
      using encoded = encodeRequest(request);
      child.stdin.write(encoded.line);
      const { done, value } = await lines.next();
      if (done) throw failure?.code === "ENOENT" ? failure : new Error(`${script} failed:\n${await stderr}`);
      return decodeReply(value);
    },
    [Symbol.dispose]: () => void child.stdin.end(),
  };
}
