// The decision rule, for a table and for one row.
import { clamp } from "../../core/math.js";
import { findColumn, findOptionalColumn } from "../../data/column-names.js";
import { getRowCount, type TableInput, toTable } from "../../data/table.js";
import { type Ensemble, predictEnsemble } from "../../ensemble/ensemble.js";
import type { PresetName } from "../../training/options.js";
import { type ActionsColumns, findSequenceColumn } from "./columns.js";
import { fillForward, readDates, readNumbers, readTradeWeights, sortByArrival } from "./trade-table.js";

/** Takes a trade when the ensemble's probability reaches `threshold`. */
export interface Policy {
  ensemble: Ensemble;
  threshold: number;
}

/** The columns that a model reads, and how it fills missing features. */
export interface ActionsSettings {
  preset: PresetName;
  columns: ActionsColumns;
  fill: "forward" | "none";
}

export type ActionsState = Policy & { settings: ActionsSettings };

/** Decisions as columns. `row` is the index in the table; `action` is 1 to take the trade and 0 to pass. */
export interface ActionsDecisions {
  row: Int32Array;
  probability: Float64Array;
  action: Uint8Array;
}

/** Clamps an ensemble's output, which a linear estimator can move outside 0 to 1. */
export const toProbability = (blend: number) => clamp(blend, 0, 1);

export function chooseAction(threshold: number, probability: number, weight = 1): 0 | 1 {
  return weight > 0 && probability >= threshold ? 1 : 0;
}

export function predictTable({ settings, ensemble, threshold }: ActionsState, input: TableInput): ActionsDecisions {
  const table = toTable(input, "table");
  const names = [...table.keys()];
  const row = new Int32Array(getRowCount(table)).map((_, index) => index);
  const weights = readTradeWeights(table, findOptionalColumn(names, settings.columns.weight));
  const featureNames = settings.columns.features.map((name) => findColumn(names, name, "The table"));
  let features = featureNames.map((name) => readNumbers(table, name));
  if (settings.fill === "forward") {
    const date = findOptionalColumn(names, settings.columns.date);
    const otherNames = names.filter((name) => name !== date && !featureNames.includes(name));
    const sequence = findSequenceColumn(table, otherNames);
    const order = date === undefined ? row : sortByArrival(table, readDates(table.get(date), date), sequence);
    features = features.map((column) => fillForward(column, order, weights));
  }
  const probability = predictEnsemble(ensemble, features).map(toProbability);
  const action = new Uint8Array(row.length).map((_, i) => chooseAction(threshold, probability[i], weights[i]));
  return { row, probability, action };
}
