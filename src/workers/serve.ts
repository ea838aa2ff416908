// The worker's side of `trainAsync`. src/background/client.ts is the other.
import { REPLY, type TrainingMessage, type TrainingRequest } from "../background/client.js";
import { Booster } from "../boosting/index.js";
import { toCloneableError } from "../core/errors.js";
import type { Serialized } from "../core/serialization.js";
import { Network } from "../neural/index.js";
import * as pipelines from "../pipelines/registry.js";

interface Trainable {
  train(...args: unknown[]): { toJSON(): Serialized; history?: unknown; evaluation?: unknown };
}

const TRAINABLE_CLASSES: Record<string, Trainable> = { Booster, Network, ...pipelines };

export function serveTraining(request: TrainingRequest, postMessage: (message: TrainingMessage) => void): void {
  const { className, args, options, reportsProgress, reply, stopAt } = request;
  let reportCount = 0;
  // Waiting for the reply makes a callback that returns false stop at the same round as in `train`.
  const onProgress = (progress: unknown) => {
    if (stopAt) return ++reportCount < stopAt;
    if (reply) Atomics.store(reply, 0, REPLY.pending);
    postMessage({ progress });
    if (reply) Atomics.wait(reply, 0, REPLY.pending);
    return !reply || Atomics.load(reply, 0) !== REPLY.stop;
  };
  try {
    const model = TRAINABLE_CLASSES[className].train(...args, reportsProgress ? { ...options, onProgress } : options);
    postMessage({ saved: model.toJSON(), details: model.evaluation ?? model.history });
  } catch (error) {
    postMessage(toCloneableError(error));
  }
}
