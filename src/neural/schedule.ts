// Learning rate schedules and early stopping.
import type { ResolvedNetworkOptions } from "./options.js";

/** Returns (1 - cos πt) / 2 = sin²(πt / 2) by the Taylor series, because Math.sin differs between engines. */
function computeCosineRamp(t: number): number {
  const x = (Math.PI / 2) * t;
  let series = 1;
  for (let n = 20; n > 0; n -= 2) series = 1 - (series * x * x) / (n * (n + 1));
  return x * series * x * series;
}

export class LearningRateScheduler {
  private epochsSinceBest = 0;
  private bestScore = -Infinity;
  private plateauFactor = 1;

  constructor(
    private readonly options: ResolvedNetworkOptions,
    private readonly stepCount: number,
  ) {}

  /** `step` starts at 0. */
  getLearningRate(step: number): number {
    const { schedule, learningRate } = this.options;
    if (schedule?.type !== "oneCycle") return learningRate * this.plateauFactor;
    const { warmup, start, end } = schedule;
    const peak = warmup * this.stepCount - 1;
    if (step < peak) return learningRate * (start + (1 - start) * computeCosineRamp(step / peak));
    return learningRate * (1 + (end - 1) * computeCosineRamp((step - peak) / (this.stepCount - 1 - peak)));
  }

  /** Records an epoch's validation `score`, where higher is better. Returns whether it is an improvement. */
  recordScore(score: number): boolean {
    const { schedule, minGain = 0 } = this.options;
    const isImprovement = score > this.bestScore + minGain;
    if (isImprovement) this.bestScore = score;
    this.epochsSinceBest = isImprovement ? 0 : this.epochsSinceBest + 1;
    if (!isImprovement && schedule?.type === "plateau" && this.epochsSinceBest % schedule.patience === 0)
      this.plateauFactor *= schedule.factor;
    return isImprovement;
  }

  get shouldStop(): boolean {
    return this.epochsSinceBest >= (this.options.earlyStopping ?? Infinity);
  }
}
