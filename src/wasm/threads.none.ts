// "#threads" in runtimes that have none: the caller runs every part itself.
import { QuantwasmError } from "../core/errors.js";

export function canStartThreads(): boolean {
  return false;
}

export function startKernelThread(): void {}

export function startTrainingThread(): never {
  throw new QuantwasmError(
    "UNSUPPORTED_RUNTIME",
    "This runtime has no threads to train on in the background. Use train instead.",
  );
}
