import { spawnSync } from "node:child_process";
import { fileURLToPath } from "node:url";
import { Bench } from "tinybench";
import { runPython, startPython } from "../../test/support/python.js";
import { importPeer } from "../peers/import.js";

/** Returns the median time of `call` in milliseconds, over at least `runs` calls and `budgetMs` in total. */
export function measureMedianMs(call, { budgetMs = 300, runs = 3 } = {}) {
  const warmup = runs > 1 ? { warmupTime: budgetMs / 3, warmupIterations: 1 } : { warmup: false };
  const bench = new Bench({ time: budgetMs, iterations: runs, throws: true, ...warmup });
  const [task] = bench.add("call", () => void call(), { async: false }).runSync();
  return task.result.latency.p50;
}

/** Times a single call that is too slow or stateful to repeat. Returns `{ result, ms }`. */
export function measureOnce(call) {
  const start = performance.now();
  return { result: call(), ms: performance.now() - start };
}

/**
 * Runs `createRows` `roundCount` times, and yields its rows with each side's minimum time. The sides alternate, so a
 * slow period of the machine affects all of them.
 */
export async function* repeatRounds(createRows, roundCount = 1) {
  const fastestRows = new Map();
  for (let round = 1; round <= roundCount; round++) {
    for await (const row of createRows()) {
      const { ours, peers = {} } = fastestRows.get(row.work) ?? row;
      for (const [name, ms] of Object.entries(peers)) if (ms < row.peers[name]) row.peers[name] = ms;
      row.ours = Math.min(row.ours, ours);
      if (round < roundCount) fastestRows.set(row.work, row);
      else yield row;
    }
  }
}

/** `repeatRounds` for one row. `timeLibrary` and each of `timePeers` return milliseconds. Returns `{ ours, peers }`. */
export async function measureSides(timeLibrary, timePeers, roundCount) {
  // Ours runs second, so that it is adjacent to both of two peers.
  const sides = Object.entries(timePeers).toSpliced(1, 0, ["ours", timeLibrary]);
  async function* createRow() {
    const times = {};
    for (const [name, timeSide] of sides) times[name] = await timeSide();
    const { ours, ...peers } = times;
    yield { ours, peers };
  }
  return (await repeatRounds(createRow, roundCount).next()).value;
}

/** Returns the environment in which native peers run at full speed on `threads` threads. */
export function getPeerEnvironment(threads = 1) {
  const { OPENBLAS_CORETYPE: _core, OPENBLAS_L2_SIZE: _cache, ...env } = process.env;
  for (const name of ["OMP_NUM", "OPENBLAS_NUM", "MKL_NUM", "NUMBA_NUM", "POLARS_MAX"])
    env[`${name}_THREADS`] = String(threads);
  return env;
}

export const getPeerPath = (script) => fileURLToPath(new URL(`../peers/${script}`, import.meta.url));

/** Returns the reply of a script in bench/peers, or undefined where Python or a package that it imports is missing. */
export function runPythonPeer(script, request, threads = 1, python) {
  try {
    return runPython(getPeerPath(script), request, getPeerEnvironment(threads), python);
  } catch (error) {
    return ignoreMissingPeer(error);
  }
}

/** Like `runPythonPeer`, but the process stays open for more requests. `reply` is its first response. */
export async function startPythonPeer(script, request, threads = 1) {
  const python = startPython(getPeerPath(script), getPeerEnvironment(threads));
  return python.sendRequest(request).then((reply) => ({ ...python, reply }), ignoreMissingPeer);
}

function ignoreMissingPeer(error) {
  if (error.code === "ENOENT" || error.message.includes("ModuleNotFoundError")) return undefined;
  throw error;
}

/** Imports a package from bench/peers/package.json, or undefined where it is not installed. */
export async function importOptionalPeer(name) {
  try {
    return await importPeer(name);
  } catch (error) {
    if (error.code === "ERR_MODULE_NOT_FOUND") return undefined;
    throw error;
  }
}

/** Runs a whole process. Its peak memory needs GNU time, and is undefined without it. */
export function timeProcess(command, args, threads = 1) {
  const options = { env: getPeerEnvironment(threads), encoding: "utf8", maxBuffer: 2 ** 28 };
  const hasTime = spawnSync("time", ["-f", "%M", "true"]).status === 0;
  const start = performance.now();
  const run = hasTime ? spawnSync("time", ["-f", "%M", command, ...args], options) : spawnSync(command, args, options);
  const ms = performance.now() - start;
  if (run.status !== 0) throw new Error(`${command} failed:\n${run.error ?? run.stderr}`);
  const peakMiB = hasTime ? Math.round(Number(run.stderr.trimEnd().split("\n").at(-1)) / 1024) : undefined;
  return { ms, peakMiB, stdout: run.stdout };
}
