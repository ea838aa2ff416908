// Adversarial validation: a classifier separates the earlier half of the buckets from the later half.
import { Random } from "../../core/random.js";
import { gather } from "../../data/column.js";
import { computeFeatureImportance, createAverageComponent, type FeatureImportance } from "../../ensemble/ensemble.js";
import { predictEstimator } from "../../ensemble/estimator.js";
import { computeAuc } from "../../metrics/metrics.js";
import { listMeasureNames } from "../../microstructure/sources.js";
import type { Plan } from "../../training/plan.js";
import { type Buckets, listCells, listSources } from "./buckets/grid.js";

export interface Drift {
  /** The classifier's AUC on held-out buckets: 0.5 if the halves are indistinguishable, and 1 if they are separable. */
  auc: number;
  /** The measures that it uses, by their fraction of the split gain. */
  importance: FeatureImportance;
}

const TREES = { objective: "logistic", trees: 50, maxBins: 63 };
const MAX_ROWS = 30_000;
const MIN_SAMPLE_BUCKETS = 100;
const TEST_FRACTION = 0.25;
/** Price levels always drift, and no default feature contains one. */
const PRICE_LEVEL_MEASURES = /\.(price|wap[12])\.|\.tick$/;

/** `order` lists the bucket indices by time. */
export function* measureDrift(data: Buckets, order: Int32Array, seed: number): Plan<Drift> {
  const stockCount = data.stocks.length;
  const laterHalf = new Set(order.subarray(order.length >> 1));
  const sampleSize = Math.max(MIN_SAMPLE_BUCKETS, Math.ceil(MAX_ROWS / stockCount));
  const sample = new Random(seed).shuffle(order.slice()).slice(0, sampleSize);
  const listPresentCells = (buckets: Int32Array) => listCells(data, (cell) => data.present[cell], buckets);
  const cells = listPresentCells(sample);
  const test = { start: 0, end: listPresentCells(sample.subarray(0, Math.ceil(sample.length * TEST_FRACTION))).length };
  const labels = Float32Array.from(cells, (cell) => Number(laterHalf.has(Math.floor(cell / stockCount))));
  if (!labels.includes(0, test.end) || !labels.includes(1, test.end)) return { auc: NaN, importance: [] };

  const allNames = listSources(data.layout).flatMap(listMeasureNames);
  const names = allNames.filter((name) => !PRICE_LEVEL_MEASURES.test(name));
  const columns = { features: names.map((name) => gather(data.readMeasure(name), cells)), labels: [labels] };
  const train = { start: test.end, end: cells.length };
  const [{ estimator }] = yield [{ title: "drift", kind: "trees", options: { ...TREES, seed }, columns, train }];
  const importance = computeFeatureImportance([createAverageComponent("drift", [estimator])], names);
  return {
    auc: computeAuc(predictEstimator(estimator, columns.features, test), labels.subarray(0, test.end)),
    importance: importance.filter(({ share }) => share > 0),
  };
}
