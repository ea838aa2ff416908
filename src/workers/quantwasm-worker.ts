// "quantwasm/worker": the script of every Web Worker, whether it trains a model or runs kernels for one that does.
import type { TrainingRequest } from "../background/client.js";
import { serveKernels } from "../wasm/fork-join.js";
import { host, type WorkerMessage } from "../wasm/threads.web.js";
import { serveTraining } from "./serve.js";

self.onmessage = ({ data }: MessageEvent<WorkerMessage>) => {
  if ("assignment" in data) {
    serveKernels(data.assignment);
    self.close();
  } else {
    const postToMainThread = (message: unknown) => self.postMessage(message);
    host.postToMainThread = postToMainThread;
    serveTraining(data.request as TrainingRequest, postToMainThread);
  }
};
