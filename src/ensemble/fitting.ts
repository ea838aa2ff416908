// Runs fit tasks on the calling thread.
import { type BoosterOptions, type FitFunction, runWithBinnedRows } from "../boosting/training/index.js";
import { QuantwasmError } from "../core/errors.js";
import { Random } from "../core/random.js";
import type { IndexRange } from "../core/range.js";
import { type Floats, gather } from "../data/column.js";
import { solveLeastSquares } from "../linalg/lstsq.js";
import { Network, type NetworkOptions } from "../neural/index.js";
import { sliceColumns, toColumnMatrix, toColumnRecord } from "./estimator.js";
import { type FitResult, type FitTask, mapColumns, type TrainingColumns } from "./fit-task.js";

type FractionCallback = (fraction: number) => void;

/** Runs tasks in order. Consecutive tree tasks on the same rows share one binned matrix. */
export function runFitTasks(
  tasks: readonly FitTask[],
  threads: number,
  onProgress?: (taskIndex: number, fraction: number) => void,
): FitResult[] {
  const results: FitResult[] = [];
  // It returns undefined, because `false` from a progress callback stops a fit.
  const onFraction = (fraction: number) => {
    onProgress?.(results.length, Math.min(1, fraction));
  };
  while (results.length < tasks.length) {
    const first = tasks[results.length];
    onFraction(0);
    if (first.kind === "network") results.push(fitNetwork(first, threads, onFraction));
    else if (first.kind === "linear") results.push(fitLinear(first));
    else {
      const { maxBins, categorical } = first.options as BoosterOptions;
      const columns = selectTreeRows(first);
      runWithBinnedRows(toColumnMatrix(columns.features), { maxBins, categorical, threads }, (fit) => {
        do {
          const task = tasks[results.length];
          results.push(fitTrees(task, task === first ? columns : selectTreeRows(task), fit, onFraction));
        } while (results.length < tasks.length && hasSameBins(first, tasks[results.length]));
      });
    }
  }
  return results;
}

function hasSameBins(a: FitTask, b: FitTask): boolean {
  const getBinningKey = ({ kind, train, sample, options }: FitTask) =>
    JSON.stringify([kind, train, sample, options.maxBins, options.categorical]);
  return !a.sample && a.columns.features === b.columns.features && getBinningKey(a) === getBinningKey(b);
}

/** Boosting skips unlabelled rows itself, so rows are copied only for a sample. */
function selectTreeRows(task: FitTask): TrainingColumns {
  const columns = task.sample
    ? selectLabelledRows(task, task.train)
    : mapColumns(task.columns, (column) => sliceColumns([column], task.train)[0]);
  return requireLabels(task, columns);
}

function requireLabels({ title }: FitTask, columns: TrainingColumns): TrainingColumns {
  if (!columns.labels[0].every(Number.isNaN)) return columns;
  throw new QuantwasmError("INSUFFICIENT_DATA", `There are no labelled rows to fit on for ${title}.`);
}

function selectLabelledRows({ columns, sample }: FitTask, range: IndexRange): TrainingColumns {
  const rows = sampleRows(columns.labels[0], range, sample);
  const isComplete = rows.length === range.end - range.start;
  return mapColumns(columns, (column) => (isComplete ? column.subarray(range.start, range.end) : gather(column, rows)));
}

/** Stratified sampling: one random row from each stratum, since a fixed stride could alias with the asset count. */
function sampleRows(labels: Floats, { start, end }: IndexRange, { fraction, seed } = { fraction: 1, seed: 0 }) {
  const random = new Random(seed);
  const rows = new Int32Array(Math.ceil((end - start) * fraction) + 1);
  let count = 0;
  for (let stratum = 1, from = start; from < end; stratum++) {
    const to = Math.min(end, start + Math.ceil(stratum / fraction)) | 0;
    const row = to - from > 1 ? from + (random.nextInteger(to - from) | 0) : from;
    if (!Number.isNaN(labels[row])) rows[count++] = row;
    from = to;
  }
  return rows.subarray(0, count);
}

/** The task's options with its validation set. Without labelled validation rows, options that need them are removed. */
function resolveValidation(task: FitTask) {
  const columns = task.validation && selectLabelledRows(task, task.validation);
  if (columns?.labels[0].length) {
    const weights = task.unweightedValidation ? undefined : columns.weights;
    return { ...task.options, validation: { X: toColumnRecord(columns.features), y: toLabelInput(columns), weights } };
  }
  const { earlyStopping: _earlyStopping, metric: _metric, minGain: _minGain, ...options } = task.options;
  return (options as NetworkOptions).schedule?.type === "plateau" ? { ...options, schedule: undefined } : options;
}

function toLabelInput({ labels }: TrainingColumns) {
  return labels.length === 1 ? labels[0] : toColumnRecord(labels);
}

function fitTrees(
  task: FitTask,
  { labels, weights }: TrainingColumns,
  fit: FitFunction,
  onFraction: FractionCallback,
): FitResult {
  const { maxBins: _maxBins, categorical: _categorical, ...options } = resolveValidation(task) as BoosterOptions;
  const { forest, history } = fit(labels[0], {
    ...options,
    weights,
    onProgress: ({ round, rounds }) => onFraction(round / rounds),
  });
  const curve = options.validation && { metric: history.metric, values: history.values[0], best: history.bestRound };
  return { estimator: { kind: "trees", forest }, curve };
}

function fitNetwork(task: FitTask, threads: number, onFraction: FractionCallback): FitResult {
  const columns = requireLabels(task, selectLabelledRows(task, task.train));
  const options = resolveValidation(task) as NetworkOptions;
  const network = Network.train(toColumnRecord(columns.features), toLabelInput(columns), {
    ...options,
    weights: columns.weights,
    threads,
    onProgress: ({ epoch, epochs }) => onFraction(epoch / epochs),
  });
  const { history } = network;
  const curve = options.validation && { metric: history.metric, values: history.validation, best: history.bestEpoch };
  return { estimator: { kind: "network", network }, curve };
}

function fitLinear(task: FitTask): FitResult {
  const { features, labels, weights } = requireLabels(task, selectLabelledRows(task, task.train));
  const columns = features.map((column) => prepareLinearColumn(column, task));
  const x = toColumnMatrix(columns.map(({ values }) => values));
  const [{ coefficients, intercept }] = solveLeastSquares(
    x,
    toColumnMatrix([labels[0]]),
    { intercept: true, ...task.options },
    weights,
  );
  const estimator = {
    kind: "linear",
    coefficients: coefficients.map((value, j) => value * columns[j].factor),
    intercept,
  } as const;
  return {
    estimator: task.fillMissing ? { ...estimator, fills: Float64Array.from(columns, ({ mean }) => mean) } : estimator,
  };
}

/** Applies the task's `fillMissing`, with the finite values' mean, and `standardize`, whose `factor` is 0 for a constant column. */
function prepareLinearColumn(column: Floats, { fillMissing, standardize }: FitTask) {
  if (!fillMissing && !standardize) return { values: column, mean: NaN, factor: 1 };
  const values = new Float64Array(column);
  const pivot = values.find(Number.isFinite) ?? 0;
  let count = 0;
  let total = 0;
  let deviationTotal = 0;
  let squareTotal = 0;
  for (let row = 0; row < values.length; row++) {
    const deviation = values[row] - pivot;
    if (!Number.isFinite(deviation)) continue;
    count++;
    total += values[row];
    deviationTotal += deviation;
    squareTotal += deviation * deviation;
  }
  const mean = count && total / count;
  if (!standardize && count === values.length) return { values: column, mean, factor: 1 };
  const sumOfSquares = squareTotal - (deviationTotal * deviationTotal) / count;
  const factor = !standardize ? 1 : sumOfSquares > 0 ? Math.sqrt(values.length / sumOfSquares) : 0;
  for (let row = 0; row < values.length; row++)
    values[row] = factor * (fillMissing && !Number.isFinite(values[row]) ? mean : values[row]);
  return { values, mean, factor };
}
