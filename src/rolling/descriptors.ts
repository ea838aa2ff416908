// Each window statistic's descriptor. They are separate constants, so that a bundler drops unused binaries.
import bivariateBinary from "#wasm/rolling-bivariate";
import extremaBinary from "#wasm/rolling-extrema";
import momentsBinary from "#wasm/rolling-moments";
import orderBinary from "#wasm/rolling-order";
import { parseOptions } from "../core/options.js";
import type { Binary } from "../wasm/binary.js";
import { InstancePool } from "../wasm/instance-pool.js";
import { Workspace } from "../wasm/workspace.js";
import { createConflictError, type OptionSchemas, quantileSchemas } from "./options.js";
import { varianceSchemas, type WindowFields, windowSchemas } from "./options.js";
import { MeanWindow, OrderWindow, type RollingWindow, SumWindow, type WindowKernel } from "./rolling-window.js";
import * as statistics from "./steps/statistics.js";

export interface Descriptor extends WindowKernel {
  readonly schemas: OptionSchemas;
  readonly WindowClass: typeof SumWindow | typeof OrderWindow;
}

/** Returns a function that creates the descriptors of the statistics in `binary`. */
function createDescriptorFactory<Kernels>(binary: Binary<Kernels>, DefaultClass: Descriptor["WindowClass"]) {
  const pool = new InstancePool(() => new Workspace(binary)) as Descriptor["pool"];
  return (
    statistic: number,
    kernel: keyof Kernels & string,
    schemas = windowSchemas,
    WindowClass = DefaultClass,
  ): Descriptor => {
    return { statistic, kernel, pool, schemas, WindowClass };
  };
}

const defineExtremum = /* @__PURE__ */ createDescriptorFactory(extremaBinary, SumWindow);
const defineMoment = /* @__PURE__ */ createDescriptorFactory(momentsBinary, SumWindow);
const defineBivariate = /* @__PURE__ */ createDescriptorFactory(bivariateBinary, SumWindow);
const defineOrder = /* @__PURE__ */ createDescriptorFactory(orderBinary, OrderWindow);

export const MIN = /* @__PURE__ */ defineExtremum(statistics.MIN, "slideMin");
export const MAX = /* @__PURE__ */ defineExtremum(statistics.MAX, "slideMax");
export const NORM = /* @__PURE__ */ defineExtremum(statistics.NORM, "slideNorm");
export const ROOT_MEAN = /* @__PURE__ */ defineExtremum(statistics.ROOT_MEAN, "slideRootMean");
export const SUM = /* @__PURE__ */ defineMoment(statistics.SUM, "slideSum");
export const MEAN = /* @__PURE__ */ defineMoment(statistics.MEAN, "slideMean", windowSchemas, MeanWindow);
export const VARIANCE = /* @__PURE__ */ defineMoment(statistics.VARIANCE, "slideVariance", varianceSchemas);
export const STD = /* @__PURE__ */ defineMoment(statistics.STD, "slideStd", varianceSchemas);
export const Z_SCORE = /* @__PURE__ */ defineMoment(statistics.Z_SCORE, "slideZScore", varianceSchemas);
export const COVARIANCE = /* @__PURE__ */ defineBivariate(statistics.COVARIANCE, "slideCovariance", varianceSchemas);
export const CORRELATION = /* @__PURE__ */ defineBivariate(statistics.CORRELATION, "slideCorrelation");
export const BETA = /* @__PURE__ */ defineBivariate(statistics.BETA, "slideBeta");
export const MEDIAN = /* @__PURE__ */ defineOrder(statistics.QUANTILE, "slideQuantile");
export const QUANTILE = /* @__PURE__ */ defineOrder(statistics.QUANTILE, "slideQuantile", quantileSchemas);
export const RANK = /* @__PURE__ */ defineOrder(statistics.RANK, "slideRank");

/** Validates the `options` of a statistic's stream or batch call, and creates its window. */
export function createWindow(
  descriptor: Descriptor,
  form: keyof OptionSchemas,
  options: unknown,
  callerName: string,
): RollingWindow {
  const parsed = parseOptions(descriptor.schemas[form], options, callerName) as WindowFields & {
    ddof?: number;
    quantile?: number;
  };
  const { window = 0, duration = 0, minPeriods = window || 1, ddof, quantile = 0.5 } = parsed;
  if (window > 0 === duration > 0) {
    throw createConflictError(callerName, "window", "give either `window` (in values) or `duration` (in time)");
  }
  if (window > 0 && minPeriods > window) {
    const reason = `\`minPeriods\` must be at most the window, ${window}, not ${minPeriods}`;
    throw createConflictError(callerName, "minPeriods", reason);
  }
  const minCount = Math.max(minPeriods, (ddof ?? 0) + 1);
  return new descriptor.WindowClass(descriptor, window, Number(duration), minCount, ddof ?? quantile);
}
