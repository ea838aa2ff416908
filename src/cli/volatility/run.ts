import { openFiles } from "../../io/node/index.js";
import { readTable } from "../../io/read-table.js";
import { toBuckets } from "../../pipelines/volatility/buckets/data.js";
import type { VolatilityData, VolatilityForecasts } from "../../pipelines/volatility/index.js";
import { VolatilityModel } from "../../pipelines/volatility/model.js";
import type { VolatilityOptions } from "../../pipelines/volatility/settings.js";
import { getTableOptions } from "../input.js";
import type { PipelineAdapter } from "../pipeline-command.js";
import { type DataFlags, listDataPaths, readData } from "./read.js";

type Flags = DataFlags & Omit<VolatilityOptions, "targets" | "order"> & { targets?: string; order?: string };

/** The time of one run of 50 epochs per row, and a fold's mean fraction of the rows. */
const CNN_SECONDS_PER_ROW = 0.035;
const FOLD_ROW_FRACTION = 0.75;

export const adapter: PipelineAdapter<VolatilityModel, VolatilityData, Flags> = {
  modelClass: VolatilityModel,
  listInputPaths: listDataPaths,
  listOptionPaths: ({ targets, order }) => [targets, order === "recover" ? undefined : order],
  async readOptions(flags) {
    const { targets, order } = flags;
    return {
      book: undefined,
      trades: undefined,
      bars: undefined,
      targets: targets === undefined ? undefined : await readBucketTable(targets, flags),
      order:
        order === undefined || order === "recover" ? order : (await readBucketTable(order, flags, ["time_id"])).time_id,
    };
  },
  readInput: (_paths, flags, model) =>
    readData(flags, model?.settings.layout.bucket ?? flags.bucket, model?.settings.stocks),
  estimateTime(data, { preset, models, folds = 4, modelsPerKind = 10 }) {
    const isPublished = preset === "published";
    if (!(models?.includes("cnn") ?? isPublished)) return undefined;
    const { ids, stocks } = toBuckets(data);
    const runCount = FOLD_ROW_FRACTION * folds + (isPublished ? modelsPerKind : 1);
    return {
      subject: "The 1D-CNN",
      seconds: CNN_SECONDS_PER_ROW * ids.length * stocks.length * runCount,
      advice: "--models trees,network leaves it out, and --models-per-kind sets the published runs.",
    };
  },
  getTrainOutput({ evaluation, stocks, settings }) {
    const { predictions, curves: _curves, ...summary } = evaluation;
    return {
      predictions: toForecastTable(predictions),
      summary: { ...summary, stockNames: stocks, bucket: settings.layout.bucket },
    };
  },
  predict(model, data) {
    const notes: string[] = [];
    const forecasts = model.predict(data, (note) => notes.push(note));
    return {
      table: toForecastTable(forecasts),
      summary: {
        rows: forecasts.stock.length,
        assetNames: [...new Set(forecasts.stock)],
        meaning: model.meaning,
        notes,
      },
      description: model.meaning,
    };
  },
};

/** `time_id` may be a date or a plain number, so --time-unit does not apply to it. */
async function readBucketTable(path: string, flags: Flags, columns?: string[]) {
  return readTable(await openFiles(path), { ...getTableOptions(flags, "time_id"), timeUnit: undefined, columns });
}

function toForecastTable({ stock, timeId, availableAt, ...columns }: VolatilityForecasts) {
  if (!availableAt) return { stock_id: stock, time_id: timeId, ...columns };
  return { stock_id: stock, time_id: { times: timeId }, ...columns, available_at: { times: availableAt } };
}
