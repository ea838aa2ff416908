import { formatCount } from "../../core/format.js";
import { findOptionalColumn } from "../../data/column-names.js";
import { openFiles } from "../../io/node/index.js";
import { type Columns, readTable } from "../../io/read-table.js";
import { findDateColumn } from "../../pipelines/actions/columns.js";
import { ActionsModel } from "../../pipelines/actions/model.js";
import type { ActionsModelOptions } from "../../pipelines/actions/options.js";
import { getTableOptions, getUnitAfterReading } from "../input.js";
import type { PipelineAdapter } from "../pipeline-command.js";
import { IN_SAMPLE_NOTE } from "../predict.js";

/** The time of one published network's 100 epochs, per row. */
const NETWORK_SECONDS_PER_ROW = 0.018;

export const adapter: PipelineAdapter<ActionsModel, Columns, ActionsModelOptions> = {
  modelClass: ActionsModel,
  readOptions: (flags) => ({ timeUnit: getUnitAfterReading(flags) }),
  async readInput(paths, flags, model) {
    const dateColumn = model ? model.settings.columns.date : flags.dateColumn;
    const chooseDateColumn = (names: readonly string[]) =>
      dateColumn === undefined ? findDateColumn(names) : findOptionalColumn(names, dateColumn);
    return readTable(await openFiles(paths), getTableOptions(flags, chooseDateColumn));
  },
  estimateTime(table, { preset, models = ["network"], folds = 5, networkFolds = 2, modelsPerKind = 3 }) {
    if (preset !== "published" || !models.includes("network")) return undefined;
    // A fold trains on half of the rows on average, and the last ones, which are repeated, on more.
    const runCount = 0.4 * folds + 0.6 * Math.min(folds, networkFolds) * (modelsPerKind - 1);
    return {
      subject: "The published networks",
      seconds: NETWORK_SECONDS_PER_ROW * Object.values(table)[0].length * runCount,
      advice: "They often stop far sooner. The default preset takes minutes.",
    };
  },
  getTrainOutput({ evaluation, threshold }) {
    const { predictions, curves: _curves, daily: _daily, ...summary } = evaluation;
    return {
      predictions: { ...predictions, date: summary.calendar ? { times: predictions.date } : predictions.date },
      summary,
      savedNote: `It takes a trade from a probability of ${threshold}.`,
    };
  },
  predict(model, table) {
    const decisions = model.predict(table);
    const rows = decisions.row.length;
    const taken = decisions.action.filter(Boolean).length;
    return {
      table: { ...decisions },
      summary: { rows, taken, threshold: model.threshold, notes: [IN_SAMPLE_NOTE] },
      description: `${formatCount(taken)} to take, ${formatCount(rows - taken)} to pass.`,
    };
  },
};
