// The `predict` command of every pipeline.
import { addErrorContext, QuantwasmError } from "../core/errors.js";
import { formatTruncatedList, pluralize } from "../core/format.js";
import { checkOutputs, readText, writeTable } from "../io/node/index.js";
import type { PredictFlags } from "./flags.js";
import { formatNoteLines, printResult } from "./output.js";
import type { PipelineAdapter } from "./pipeline-command.js";

/** The note for a model that does not record where its training data ended. */
export const IN_SAMPLE_NOTE =
  "Rows that the model was trained on are no test of it. For a backtest, use the --predictions of train.";

export async function runPredict(adapter: PipelineAdapter, modelPath: string, paths: string[], flags: PredictFlags) {
  const inputPaths = [...paths, ...(adapter.listInputPaths?.(flags) ?? [])];
  checkOutputs([{ table: flags.out }], [modelPath, ...inputPaths, ...(adapter.listOptionPaths?.(flags) ?? [])]);
  const model = await readModel(adapter, modelPath, flags);
  const input = await adapter.readInput(inputPaths, flags, model);
  const { table, summary, description } = await adapter.predict(model, input, flags);
  await writeTable(flags.out, table);
  const { assetNames } = summary;
  printResult(flags.json, summary, () => [
    `Wrote ${pluralize(summary.rows, "row")} to ${flags.out}.`,
    ...(assetNames ? [`They cover ${pluralize(assetNames.length, "asset")}: ${formatTruncatedList(assetNames)}.`] : []),
    description,
    ...formatNoteLines(summary.notes),
  ]);
}

/** Reads a saved model. An error about its contents names `path`. */
async function readModel({ modelClass }: PipelineAdapter, path: string, flags: PredictFlags) {
  const text = await readText(path);
  try {
    const model = modelClass.fromJSON(text);
    const { preset } = model.settings;
    if (preset === (flags.preset ?? preset)) return model;
    const message = `It was trained with the ${preset} preset, which --preset cannot change.`;
    throw new QuantwasmError("MODEL_MISMATCH", message, { option: "preset" });
  } catch (error) {
    throw addErrorContext(`${path}:`, error);
  }
}
