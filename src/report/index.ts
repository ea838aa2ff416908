// "quantwasm/report".
import * as v from "valibot";
import { parseOptions } from "../core/options.js";
import { costSchema, DEFAULT_FEE } from "../portfolio/costs.js";
import { buildReport, type Reportable } from "./build.js";
import { renderPage } from "./page.js";

export type { Reportable };

export interface ReportOptions {
  /** For returns: the fee on each purchase and sale, as a fraction of its value. Default 0.0005, which is 5 bp. */
  fee?: number;
  /** A sentence that says where the data came from. */
  source?: string;
}

/**
 * The report on a returns, actions or volatility model that was just trained, or on the result of `fillClusters`, as
 * one HTML document that loads nothing else. Its size does not grow with the data.
 * @throws {QuantwasmError} `INVALID_ARGUMENT` for a model that was loaded, since it has no evaluation.
 */
export function reportHtml(result: Reportable, options?: ReportOptions): string {
  const schema = v.strictObject({ fee: costSchema(DEFAULT_FEE), source: v.optional(v.string()) });
  const { fee, source } = parseOptions(schema, options, "reportHtml");
  return renderPage(buildReport(result, fee), source);
}
