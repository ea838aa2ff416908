import type { Command } from "commander";
import { parseNumber, addThreadsFlag } from "./flags.js";
import { printNote } from "./output.js";

interface WorkerFlags {
  queue: string;
  threads: number;
  lockSeconds?: number;
}

export function addWorkerCommand(program: Command): void {
  const worker = program
    .command("worker")
    .description("fit models for the train commands that use the same --queue")
    .requiredOption("--queue <url>", "the Valkey or Redis server, such as redis://host:6379")
    .option("--lock-seconds <n>", "silence after which this worker's task goes to another (default: 15)", parseNumber);
  addThreadsFlag(worker).action(runWorker);
}

async function runWorker({ queue, ...options }: WorkerFlags): Promise<void> {
  const { startWorker } = await import("../training/queue/worker.js");
  const worker = await startWorker(queue, { ...options, onNote: printNote });
  const stopWorker = () => {
    process.off("SIGINT", stopWorker).off("SIGTERM", stopWorker);
    printNote("Stopping after the present task. Interrupt again to stop now.");
    void worker.close();
  };
  process.on("SIGINT", stopWorker).on("SIGTERM", stopWorker);
}
