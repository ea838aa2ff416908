import { parsePipelineOptions } from "../../dist/training/options.js";

/** Returns the resolved options and the dataset that `modelClass.train(input, inputOptions)` would use. */
export function buildDataset({ pipeline }, input, inputOptions) {
  const options = parsePipelineOptions(pipeline, inputOptions);
  return { options, dataset: pipeline.buildDataset(input, options) };
}
