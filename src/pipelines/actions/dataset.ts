// The rows that are trained on and scored: those with a positive weight and a known return, grouped by date.
import { QuantwasmError } from "../../core/errors.js";
import { formatTruncatedList, formatValue, pluralize } from "../../core/format.js";
import { lowerBound } from "../../core/math.js";
import type { IndexRange } from "../../core/range.js";
import { getColumnKey } from "../../data/column-names.js";
import { type Floats, gather } from "../../data/column.js";
import { type TableInput, toTable } from "../../data/table.js";
import { DAY } from "../../data/time.js";
import type { NamedLearningCurve } from "../../ensemble/fit-task.js";
import type { Dataset, FitContext } from "../../training/dataset.js";
import type { Plan } from "../../training/plan.js";
import type { Fold } from "../../training/splits.js";
import { assignColumns } from "./columns.js";
import type { ResolvedActionsOptions, DateValue } from "./options.js";
import { measureReturnOverlap } from "./overlap.js";
import type { ActionsSettings, Policy } from "./policy.js";
import { fillForward, readDates, readNumbers, readTradeWeights, sortByArrival, validateCells } from "./trade-table.js";

/**
 * A group is a date. `labels` has one column for each return: 1 where it is positive, and otherwise 0.
 * `weights` is the mean absolute return.
 */
export interface Trades extends Dataset {
  settings: ActionsSettings;
  /** The index of each row in the input table. */
  sourceRows: Int32Array;
  /** The scored return is first, and replaces a missing value in the others. */
  returns: Floats[];
  tradeWeights: Floats;
  /** The trees' label, which is NaN on `skipDates`. */
  treeLabel: Float32Array;
  /** The date of each group. */
  dates: number[];
  /** The groups later than the option `after`. */
  history: IndexRange;
  /** Fields of the evaluation that describe the input table. */
  summary: { rows: number; calendar: boolean; missing: { feature: string; share: number }[]; notes: string[] };
}

/** `gap` and `horizon` are in dates. */
export type ActionsDataset = Trades & { folds: Fold[]; gap: number; horizon: number };
export type ActionsFitContext = FitContext<ActionsDataset, ResolvedActionsOptions, Fold>;

export interface PolicyFit extends Policy {
  curves: NamedLearningCurve[];
  /** The networks' best validation AUC, if they were stopped early on the scored dates. */
  stoppingAuc?: number;
  notes?: string[];
}

export interface ActionsPreset {
  /** The defaults of the options with these names. `after` applies only to day numbers. */
  models: readonly string[];
  fill: ActionsSettings["fill"];
  folds: number;
  after?: number;
  /** The key of the return that the trees learn, if the table has it. Default: the scored return. */
  treeReturnKey?: string;
  /** The minimum number of training dates in a fold. */
  minTrainDates: number;
  getMinGap(dateCount: number): number;
  /** Returns a number of dates that is enough for `createFolds`. */
  getMinDateCount(foldCount: number, gap: number): number;
  createFolds(history: IndexRange, foldCount: number, gap: number): Fold[];
  fit(context: ActionsFitContext): Plan<PolicyFit>;
  /** Returns the final model, if that includes estimators from the folds. */
  combineFits?(options: ResolvedActionsOptions, foldFits: PolicyFit[], finalFit: PolicyFit): PolicyFit;
}

/** Smaller dates are day numbers. As milliseconds, they would all be in the first two days of 1970. */
const MIN_CALENDAR_TIME = 1e8;

/** Reads the trades of `input` that are dated before `endDate`. */
export function readTrades(
  input: TableInput,
  options: ResolvedActionsOptions,
  preset: ActionsPreset,
  endDate = Infinity,
): Trades {
  const table = toTable(input, "table");
  const { columns, unused } = assignColumns(table, options);
  const times = readDates(table.get(columns.date), columns.date, options.timeUnit);
  const weights = readTradeWeights(table, columns.weight);
  const inputReturns = columns.returns.map((name) =>
    validateCells(readNumbers(table, name), name, "finite or missing", (value) => Math.abs(value) !== Infinity),
  );
  const order = sortByArrival(table, times, columns.sequence);
  const sourceRows = order.filter(
    (row) => weights[row] > 0 && !Number.isNaN(inputReturns[0][row]) && times[row] < endDate,
  );
  if (!sourceRows.length) {
    throw new QuantwasmError("INSUFFICIENT_DATA", "The table has no row with a weight above 0 and a known return.");
  }
  const isIdentity = sourceRows.length === times.length && sourceRows.every((row, i) => row === i);
  const selectRows = (column: Floats) => (isIdentity ? column : gather(column, sourceRows));

  const calendar = times.some((time) => Math.abs(time) >= MIN_CALENDAR_TIME);
  const toDate = (time: number) => (calendar ? Math.floor(time / DAY) * DAY : Math.floor(time));
  const dates: number[] = [];
  const groupOffsets: number[] = [];
  sourceRows.forEach((row, i) => {
    if (toDate(times[row]) === dates.at(-1)) return;
    dates.push(toDate(times[row]));
    groupOffsets.push(i);
  });
  const { fill = preset.fill, after = calendar ? undefined : preset.after } = options;
  const cutoff = after === undefined ? -Infinity : toDate(parseDateOption(after, "after", calendar));
  const skipDates = new Set(options.skipDates?.map((date) => toDate(parseDateOption(date, "skipDates", calendar))));

  const resetIndex = order.findIndex((row) => toDate(times[row]) > cutoff);
  const missing: Trades["summary"]["missing"] = [];
  const features = columns.features.map((feature) => {
    const column = readNumbers(table, feature);
    let missingCount = 0;
    for (let row = 0; row < column.length; row++) if (Number.isNaN(column[row])) missingCount++;
    if (missingCount) missing.push({ feature, share: missingCount / column.length });
    return selectRows(fill === "forward" ? fillForward(column, order, weights, resetIndex) : column);
  });
  const returns = inputReturns.map((column, k) =>
    selectRows(k ? column.map((x, i) => (Number.isNaN(x) ? inputReturns[0][i] : x)) : column),
  );
  const labels = returns.map((column) => new Float32Array(column.length).map((_, row) => Number(column[row] > 0)));
  const treeLabel = labels[columns.returns.map(getColumnKey).indexOf(preset.treeReturnKey!)] ?? labels[0];

  const keys = columns.sequence === undefined ? undefined : gather(readNumbers(table, columns.sequence), order);
  const isIncreasing = keys?.every((key, i) => i === 0 || key > keys[i - 1] || times[order[i]] > times[order[i - 1]]);
  const sequence = isIncreasing ? columns.sequence : undefined;
  const ignored = unused.filter((name) => name !== sequence);
  const droppedCount = order.length - sourceRows.length;
  const absentCount = skipDates.difference(new Set(dates)).size;
  const notes = [
    order.some((row, i) => row !== i) && "The rows were not in date order, and were sorted.",
    droppedCount > 0 && `Left out ${pluralize(droppedCount, "row")} with a weight of 0 or no return.`,
    absentCount > 0 && `\`skipDates\` names ${pluralize(absentCount, "date")} on which there is no trade.`,
    ignored.length > 0 &&
      `Not used: ${formatTruncatedList(ignored)}. Name any that are known before the trade with \`featureColumns\`.`,
  ].filter((note) => note !== false);
  return {
    settings: { preset: options.preset, columns: { ...columns, sequence }, fill },
    sourceRows,
    features,
    labels,
    weights: new Float64Array(sourceRows.length).map(
      (_, row) => returns.reduce((total, column) => total + Math.abs(column[row]), 0) / returns.length,
    ),
    returns,
    tradeWeights: selectRows(weights),
    treeLabel: treeLabel.map((label, i) => (skipDates.has(toDate(times[sourceRows[i]])) ? NaN : label)),
    dates,
    groupOffsets: [...groupOffsets, sourceRows.length],
    history: { start: lowerBound(dates, cutoff + 1), end: dates.length },
    summary: { rows: times.length, calendar, missing, notes },
  };
}

export function addFolds(trades: Trades, options: ResolvedActionsOptions, preset: ActionsPreset): ActionsDataset {
  const { start, end } = trades.history;
  // Measured on the first half, so that the default preset's gap does not depend on a scored return.
  const { horizon = measureReturnOverlap(trades, { start, end: (start + end) >> 1 }) } = options;
  const { folds = preset.folds, gap = Math.max(horizon, preset.getMinGap(end - start)) } = options;
  const ranges = preset.createFolds(trades.history, folds, gap);
  const expected = preset.getMinDateCount(folds, gap);
  if (ranges.every(({ train, test }) => train.end - train.start >= preset.minTrainDates && test.end > test.start)) {
    return { ...trades, horizon, gap, folds: ranges };
  }
  const message =
    `The table has ${pluralize(end - start, "date")}${start ? " later than `after`" : ""}, and at least ${expected} are ` +
    `needed for ${pluralize(folds, "fold")} with a gap of ${gap}. Give more dates, or lower \`gap\` or \`folds\`.`;
  throw new QuantwasmError("INSUFFICIENT_DATA", message, { expected, actual: end - start });
}

function parseDateOption(date: DateValue, option: string, calendar: boolean): number {
  const [time] = readDates([date], option);
  if (Math.abs(time) >= MIN_CALENDAR_TIME === calendar) return time;
  const message = `\`${option}\` needs ${calendar ? "a calendar date" : "a day number"}, as the table has, not ${formatValue(date)}.`;
  throw new QuantwasmError("INVALID_OPTION", message, { option });
}
