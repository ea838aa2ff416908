// The calls that are tested only in a bundled Node server.
import { once } from "node:events";
import { ReturnsModel, simulateMarket } from "quantwasm";
import { openFiles } from "quantwasm/files";
import { readTable } from "quantwasm/io";
import { connectQueue, searchOnThreads, startWorker } from "quantwasm/queue";
import { train } from "./portable.js";

export * from "./portable.js";

const SEARCH_OPTIONS = { models: ["linear"], folds: 2 };
const createMarket = () => simulateMarket({ assets: 3, bars: 2000 });

/** Returns a booster trained on 3 threads, and the exit code of each kernel thread. One that fails to load has 1. */
export async function trainOnKernelThreads() {
  const exits = [];
  const recordExit = (worker) => exits.push(once(worker, "exit").then(([exitCode]) => exitCode));
  process.on("worker", recordExit);
  const saved = train("booster", { threads: 3 });
  // The "worker" event is emitted on the next tick.
  await new Promise(setImmediate);
  process.off("worker", recordExit);
  return { saved, exitCodes: await Promise.all(exits) };
}

export async function searchWindows() {
  const options = { ...SEARCH_OPTIONS, threads: 2 };
  return JSON.stringify((await searchOnThreads(ReturnsModel, createMarket(), { window: [60, 120] }, options)).model);
}

export async function trainOnQueue(url) {
  const worker = await startWorker(url, { threads: 1 });
  const queue = await connectQueue(url);
  try {
    return JSON.stringify(await queue.train(ReturnsModel, createMarket(), SEARCH_OPTIONS));
  } finally {
    await Promise.all([queue.close(), worker.close()]);
  }
}

export async function readColumnsFromPath(path) {
  const table = await readTable(await openFiles([path]));
  return Object.entries(table).map(([column, values]) => [column, Array.from(values, String)]);
}
