// The calls that are tested only in a browser.
import { Booster, ReturnsModel } from "quantwasm";
import { useWorkers } from "quantwasm/browser";
import { encodeTable, readBars, readTable } from "quantwasm/io";
import { train, trainAsync } from "./portable.js";

export * from "./portable.js";

const getRejectionMessage = (promise) =>
  promise.then(
    () => "It did not fail.",
    (error) => `${error.name}: ${error.message}`,
  );

/** Returns the progress reports of `trainAsync` and of `train`. */
export async function collectProgress() {
  const background = [];
  const foreground = [];
  await trainAsync("returns", { onProgress: (report) => void background.push(report) });
  train("returns", { onProgress: (report) => void foreground.push(report) });
  return { background, foreground };
}

export const stopAtRound = (last) => trainAsync("booster", { onProgress: ({ round }) => round < last });

/** Aborts a training of 100,000 trees at round 3. */
export function abortTraining(threads) {
  const controller = new AbortController();
  const onProgress = ({ round }) => (round === 3 ? controller.abort() : true);
  return getRejectionMessage(trainAsync("booster", { trees: 100_000, threads, signal: controller.signal, onProgress }));
}

export const trainWithUnknownOption = () => getRejectionMessage(Booster.trainAsync([[1]], [1], { leafs: 3 }));

export async function trainWithoutWorkerScript() {
  useWorkers(() => new Worker("/absent.js", { type: "module" }));
  return getRejectionMessage(trainAsync("booster")).finally(useWorkers);
}

export async function readFile(name, bytes) {
  const { assets, times, close } = await readBars(new File([Uint8Array.from(bytes)], name));
  return { assets, times: [...times], close: [...close] };
}

export async function trainOnFile(name, bytes) {
  return JSON.stringify(await ReturnsModel.trainAsync(await readBars(new File([Uint8Array.from(bytes)], name))));
}

/** Writes a table with text and a missing value, and reads it back. */
export async function roundTripTable(format) {
  const chunks = [];
  for await (const chunk of encodeTable({ name: ["a", "b"], value: [1.5, NaN] }, format)) chunks.push(chunk);
  const { name, value } = await readTable(new File(chunks, `table.${format}`));
  return { name: [...name], value: [...value] };
}
