import { once } from "node:events";
import type { Worker } from "node:worker_threads";
import { startTrainingWorker } from "#threads";
import { type CloneableError, fromCloneableError, QuantwasmError } from "../../core/errors.js";
import type { FitRequest, FitResponse } from "./fit-request.js";

/** Runs one fit at a time on another thread. Columns in shared memory reach it without a copy. */
export class FitThread {
  private worker: Worker | undefined = startTrainingWorker();

  async runFit(request: FitRequest): Promise<FitResponse> {
    const worker = (this.worker ??= startTrainingWorker());
    try {
      worker.postMessage(request);
      const [response] = (await once(worker, "message")) as [FitResponse | CloneableError];
      if ("error" in response) throw fromCloneableError(response);
      return response;
    } catch (error) {
      // Any other error may have left the worker's WebAssembly memory inconsistent.
      if (!(error instanceof QuantwasmError)) await this.terminate();
      throw error;
    }
  }

  async terminate(): Promise<void> {
    await this.worker?.terminate();
    this.worker = undefined;
  }
}
