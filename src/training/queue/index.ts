// "quantwasm/queue".
export { searchOnThreads } from "../threads/executor.js";
export { connectQueue, type FitQueue, type QueueOptions } from "./coordinator.js";
export { type QueueWorker, startWorker, type WorkerOptions } from "./worker.js";
export type { NoteOption } from "./connection.js";
