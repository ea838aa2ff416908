// The public batch call.
import * as v from "valibot";
import { functionSchema, parseOptions, threadCountSchema } from "../core/options.js";
import { type BarsInput, getBarsOptionEntries, type BarsOptions, toPanel } from "../data/bars.js";
import { type ExternalSeries, joinExternal } from "../data/external.js";
import { getRowAssets, getRowTimes, type Panel } from "../data/panel.js";
import type { NamedValues } from "../data/table.js";
import { allocateColumns, checkNamedAssets, type FeatureColumn, forEachFeatureBlock } from "./batch.js";
import { checkTimeframes, compileFeatures, type FeatureProgram, type Features } from "./compiler.js";
import type { Dtype } from "./engine.js";

export interface ComputeFeaturesOptions<D extends Dtype = Dtype> extends BarsOptions {
  /** The type of the returned columns. The arithmetic is float64 either way. Default: "float64". */
  dtype?: D;
  /** The number of threads, where the runtime has them. It does not affect the results. Default 1. */
  threads?: number;
  /** Series that are not part of the bars, by field name. */
  external?: NamedValues<ExternalSeries>;
  /** Called after each block of bars, with the `fraction` of them that is done. */
  onProgress?: (progress: { stage: string; fraction: number }) => void;
}

/** One row for each bar, ordered by time and then by asset. */
export interface FeatureTable<Name extends string = string, D extends Dtype = "float64"> {
  /** Each bar's open, in milliseconds since 1970 UTC. */
  readonly time: Float64Array;
  readonly asset: string[];
  readonly features: Record<Name, FeatureColumn<D>>;
}

export const dtypeSchema = () => v.optional(v.picklist(["float64", "float32"]), "float64");
export const externalSchema = () =>
  v.optional(
    v.custom<Record<string, ExternalSeries>>(
      (value) => typeof value === "object" && value !== null,
      "a record of series by name",
    ),
  );

/** Labels feature columns. `time` and `asset` are built on first access, since they cost more than a simple feature. */
export function createFeatureTable<D extends Dtype>(
  { names }: FeatureProgram,
  panel: Panel,
  columns: FeatureColumn<D>[],
): FeatureTable<string, D> {
  let time: Float64Array | undefined;
  let asset: string[] | undefined;
  return {
    get time() {
      return (time ??= getRowTimes(panel));
    },
    get asset() {
      return (asset ??= getRowAssets(panel));
    },
    features: Object.fromEntries(names.map((name, k) => [name, columns[k]])),
  };
}

/**
 * Computes features for every bar. A value depends only on its own bar and earlier ones.
 * @param bars A panel from `readBars`, a table, or candles by asset.
 * @param features Expression text by name, such as `{ rsi: "rsi(close, 14)" }`.
 * @returns One row for each bar. A feature is NaN until its windows are full.
 * @throws {QuantwasmError} `INVALID_EXPRESSION`, `MISSING_COLUMN`, `UNKNOWN_ASSET`, `INTERVAL_MISMATCH` or
 * `LIMIT_EXCEEDED`, with the `feature` and the `position` in its text; or an error in the bars or options.
 */
export function computeFeatures<Name extends string, D extends Dtype = "float64">(
  bars: BarsInput,
  features: Readonly<Record<Name, string>>,
  options?: ComputeFeaturesOptions<D>,
): FeatureTable<Name, D> {
  const entries = {
    ...getBarsOptionEntries(),
    dtype: dtypeSchema(),
    threads: v.optional(threadCountSchema),
    external: externalSchema(),
    onProgress: v.optional(functionSchema<ComputeFeaturesOptions["onProgress"]>()),
  };
  const { dtype, threads, external, onProgress, ...barsOptions } = parseOptions(
    v.strictObject(entries),
    options,
    "computeFeatures",
  );
  const program = compileFeatures(features as Features);
  barsOptions.fields ??= [...program.fields.keys()].filter((field) => !Object.hasOwn(external ?? {}, field));
  const panel = joinExternal(toPanel(bars, barsOptions), external ?? {});
  checkTimeframes(program, panel.interval);
  checkNamedAssets(program, panel.assets);
  const rowCount = panel.assetIndices.length;
  const columns = allocateColumns(program, dtype as D, rowCount);
  forEachFeatureBlock(program, panel, { dtype, threads }, (block) => {
    block.copyColumns(columns, block.start);
    onProgress?.({ stage: "Features", fraction: block.end / rowCount });
  });
  return createFeatureTable(program, panel, columns);
}
