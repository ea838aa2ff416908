import { QuantwasmError } from "../core/errors.js";
import type { ClustersResult } from "../pipelines/clusters/index.js";
import type { PipelineModel, TrainedModel } from "../training/model.js";
import { buildClustersReport } from "./clusters.js";
import { buildEvaluationReport, type ReportExtension } from "./evaluation.js";
import { extendActionsReport } from "./extensions/actions.js";
import { extendReturnsReport } from "./extensions/returns.js";
import { extendVolatilityReport } from "./extensions/volatility.js";
import type { Report } from "./model.js";

/** A model that was just trained, or the result of `fillClusters`. */
export type Reportable = TrainedModel | ClustersResult;

/** By pipeline name. A pipeline needs none to have a report. */
const EXTENSIONS: Record<string, ((model: never, fee?: number) => ReportExtension) | undefined> = {
  returns: extendReturnsReport,
  actions: extendActionsReport,
  volatility: extendVolatilityReport,
};

/** Without `fee` the report is a summary for text, with neither charts nor a backtest. */
export function buildReport(result: Reportable, fee?: number): Report {
  const { constructor, evaluation, estimates } = Object(result) as Partial<PipelineModel & ClustersResult>;
  const { pipeline } = constructor as Partial<typeof PipelineModel>;
  if (pipeline && evaluation) {
    return buildEvaluationReport(
      pipeline,
      evaluation,
      EXTENSIONS[pipeline.name]?.(result as never, fee) ?? {},
      fee !== undefined,
    );
  }
  if (estimates) return buildClustersReport(result as ClustersResult);
  const message =
    "A report needs a model that was just trained, or the result of fillClusters. A model that was loaded has no evaluation.";
  throw new QuantwasmError("INVALID_ARGUMENT", message, { argument: "result" });
}
