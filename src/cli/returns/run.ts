import { pluralize } from "../../core/format.js";
import type { Panel } from "../../data/panel.js";
import { readTimes } from "../../data/time.js";
import { openFiles } from "../../io/node/index.js";
import { readBars } from "../../io/read-bars.js";
import { ReturnsModel } from "../../pipelines/returns/model.js";
import { getFeaturesPath, readFeatures } from "../features/run.js";
import { getBarOptions } from "../input.js";
import type { PipelineAdapter } from "../pipeline-command.js";
import { IN_SAMPLE_NOTE } from "../predict.js";

export const adapter: PipelineAdapter<ReturnsModel, Panel, { boundaries?: string[]; features?: string }> = {
  modelClass: ReturnsModel,
  listOptionPaths: ({ features }) => [getFeaturesPath(features)],
  readOptions: async ({ boundaries, features }) => ({
    boundaries: boundaries && readTimes(boundaries, "--boundaries"),
    features: features === undefined ? undefined : await readFeatures(features),
  }),
  readInput: async (paths, flags) => readBars(await openFiles(paths), getBarOptions(flags)),
  getTrainOutput({ evaluation, settings, assets, warmup, fields }) {
    const { predictions, curves: _curves, weights: _weights, backtest: _backtest, ...summary } = evaluation;
    const { target, horizon, delay, interval: barInterval } = settings;
    return {
      predictions: { ...predictions, time: { times: predictions.time } },
      summary: { ...summary, assetNames: assets, target, horizon, delay, barInterval, warmup, fields },
      savedNote: `A live stream needs ${pluralize(warmup, "bar")} to warm up, with the fields ${fields.join(", ")}.`,
    };
  },
  predict(model, bars) {
    const notes: string[] = [];
    const { time, ...columns } = model.predict(bars, (note) => notes.push(note));
    if (model.settings.trainingEnd === null) notes.push(IN_SAMPLE_NOTE);
    return {
      table: { time: { times: time }, ...columns },
      summary: { rows: time.length, assetNames: bars.assets, meaning: model.meaning, notes },
      description: model.meaning,
    };
  },
};
