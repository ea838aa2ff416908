// The script of Node's training threads. scripts/worker-scripts.js bundles it as "#training-script".
import { parentPort, workerData } from "node:worker_threads";
import type { TrainingRequest } from "../background/client.js";
import { type FitRequest, handleFitRequest } from "../training/threads/fit-request.js";
import { serveTraining } from "./serve.js";

const postMessage = (message: unknown) => parentPort?.postMessage(message);

if (workerData) serveTraining(workerData as TrainingRequest, postMessage);
else parentPort?.on("message", (request: FitRequest) => postMessage(handleFitRequest(request)));
