import * as v from "valibot";
import { type BarsInput, toPanel } from "../../data/bars.js";
import { integerSchema, nonNegativeSchema, parseOptions, numberSchema, seedSchema } from "../../core/options.js";
import { pluralize } from "../../core/format.js";
import { Random } from "../../core/random.js";
import { cleanBars } from "../../data/quality/index.js";
import type { TableInput } from "../../data/table.js";
import { TIME_UNITS, type TimeUnit } from "../../data/time.js";
import { QuantwasmError } from "../../core/errors.js";
import { type PresetName, presetSchema } from "../../training/options.js";
import {
  attachLabels,
  type ComponentDays,
  buildDatedCalendar,
  buildLinkedCalendar,
  type ClusterDay,
} from "./calendar.js";
import { estimateSamples, isLabelled } from "./estimate.js";
import { COLUMN_ROLES, type ColumnNames, readClusterLabels, readClusterReturns } from "./input.js";
import { linkChunks } from "./link.js";
import { nameAssets } from "./naming.js";
import { type ClustersResult, computeQuantileTable, countRules, toEstimates, toLinks, toValidation } from "./result.js";

export interface ClustersOptions {
  /** `"default"` uses the assets' covariance; `"published"` is the regression on membership alone. */
  preset?: PresetName;
  /** The regression's ridge penalty. Default 0. */
  ridge?: number;
  /** Rounds returns to this many decimal places before matching them. By default they must be equal. */
  decimals?: number;
  /** The fraction of labelled clusters that validation holds out. Default 0.3. */
  holdout?: number;
  /** Seeds the choice of held-out clusters. Default 1. */
  seed?: number;
  /** Reference bars of an hour or less, for naming anonymous assets. They never affect an estimate. */
  prices?: BarsInput;
  /** Other names for the columns, such as `{ cluster: "basket", ret: "hour_" }`. */
  columns?: ColumnNames;
  /** The unit of small numeric dates, such as `"excel"`. The unit of Unix times is inferred from their magnitude. */
  timeUnit?: TimeUnit;
}

const optionsSchema = () =>
  v.strictObject({
    preset: presetSchema(),
    ridge: v.optional(nonNegativeSchema, 0),
    decimals: v.optional(integerSchema(0, 15)),
    holdout: v.optional(
      numberSchema("at least 0 and below 1", (fraction) => fraction >= 0 && fraction < 1),
      0.3,
    ),
    seed: v.optional(seedSchema, 1),
    prices: v.optional(v.custom<BarsInput>(() => true)),
    timeUnit: v.optional(v.picklist(TIME_UNITS)),
    columns: v.optional(v.record(v.picklist(COLUMN_ROLES), v.string()), {}),
  });

/**
 * Estimates the returns of unlabelled clusters of assets from clusters labelled for the same hour. This is imputation,
 * not forecasting.
 *
 * @param returns A row for each cluster, day and asset: `cluster`, `day` (0 to 20), `asset`, and `ret_1`, `ret_2`, …
 * for the hours before the target hour. Where dates and assets are known, give `date` instead of `day`; the hourly
 * returns, and a `weight`, are then optional.
 * @param labels `target`, with `sample_id` (21 × cluster + day), or with `cluster` and `day` or `date`.
 * @param options The estimator, the validation, and the columns' names.
 * @returns An estimate for each unlabelled sample, in the unit of `target`, and the scores on held-out clusters.
 * @throws `MISSING_COLUMN`, `INVALID_VALUE`, `AMBIGUOUS_VALUE` or `DUPLICATE_ASSET` for a malformed table;
 * `INSUFFICIENT_DATA` if no label is usable; `INVALID_OPTION`; `LIMIT_EXCEEDED`.
 */
export function fillClusters(returns: TableInput, labels: TableInput, options?: ClustersOptions): ClustersResult {
  const resolved = parseOptions(optionsSchema(), options, "fillClusters");
  const { preset, ridge, decimals, holdout, seed, prices, columns, timeUnit } = resolved;
  const rows = readClusterReturns(returns, columns, timeUnit);
  const targets = readClusterLabels(labels, columns, rows.dated, timeUnit);
  if (rows.dated && (prices || decimals !== undefined)) {
    const option = prices ? "prices" : "decimals";
    const message = `\`${option}\` applies only to anonymous clusters, but returns has a date column.`;
    throw new QuantwasmError("INVALID_OPTION", message, { option });
  }
  const panel = prices && cleanBars(toPanel(prices, { fields: [] })).panel;

  const links = rows.dated ? undefined : linkChunks(rows, decimals);
  const calendar = links ? buildLinkedCalendar(links) : buildDatedCalendar(rows);
  const notes = [
    ...(panel?.notes ?? []),
    ...attachLabels(calendar, rows, targets),
    ...(links ? validateLinking(calendar) : []),
  ];
  const labelled = calendar.flat().flatMap(({ samples }) => samples.filter(isLabelled));
  const heldOutClusters = chooseHeldOutClusters(labelled, holdout, seed);
  const { imputed, heldOut } = estimateSamples(calendar, rows, heldOutClusters, resolved);
  const rules = countRules(imputed);
  if (ridge && rules.covariance) {
    notes.push(`\`ridge\` affects only the regression on membership, not the estimates by covariance.`);
  }
  const naming = panel && nameAssets(calendar, rows, panel);
  return {
    preset,
    dated: rows.dated,
    labelled: labelled.length,
    estimates: toEstimates(imputed, rows),
    rules,
    validation: heldOut.length ? toValidation(heldOut, rows) : undefined,
    quantiles: computeQuantileTable(labelled, imputed.length ? imputed : heldOut),
    linking: links?.summary,
    links: links && toLinks(links, rows, naming),
    naming,
    notes,
  };
}

/** Samples `fraction` of the labelled clusters. Given two or more, at least one is held out and one is kept. */
function chooseHeldOutClusters(labelled: readonly ClusterDay[], fraction: number, seed: number): Set<number> {
  const clusters = [...new Set(labelled.map(({ cluster }) => cluster))].sort((a, b) => a - b);
  const count = Math.min(clusters.length - 1, Math.max(Math.sign(fraction), Math.round(fraction * clusters.length)));
  return new Set(new Random(seed).shuffle(clusters).slice(0, count));
}

/** Returns a note if some clusters are linked to no labelled cluster, and throws if that leaves nothing to estimate. */
function validateLinking(calendar: ComponentDays): string[] {
  let unlinkedCount = 0;
  let linkedCount = 0;
  for (const days of calendar) {
    const samples = days.flatMap((day) => day.samples).filter(({ isListed }) => isListed);
    const unlabelledCount = samples.filter((sample) => !isLabelled(sample)).length;
    if (unlabelledCount === samples.length) unlinkedCount += unlabelledCount;
    else linkedCount += unlabelledCount;
  }
  if (!unlinkedCount) return [];
  const message =
    `Cannot estimate ${pluralize(unlinkedCount, "sample")}: their clusters share no week of equal returns with a ` +
    "labelled cluster. If the files differ in precision, set `decimals` below the lowest precision.";
  if (linkedCount) return [message];
  throw new QuantwasmError("INSUFFICIENT_DATA", message, { option: "decimals" });
}
