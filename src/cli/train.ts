// The `train` command of every pipeline.
import { pluralize } from "../core/format.js";
import { parseJson } from "../core/serialization.js";
import { checkOutputs, readText } from "../io/node/index.js";
import { buildReport, type Reportable } from "../report/build.js";
import { alignColumns, renderText } from "../report/text.js";
import { getPipeline, type ModelClass, type TrainedModel } from "../training/model.js";
import { parsePipelineOptions } from "../training/options.js";
import { formatCandidate, type Grid } from "../training/search/grid.js";
import { parseGrid, type SearchResult } from "../training/search/search.js";
import type { TrainFlags } from "./flags.js";
import { getBarOptions } from "./input.js";
import { printNote, printResult, runWithProgress } from "./output.js";
import type { PipelineAdapter, TrainOutput } from "./pipeline-command.js";
import { writeOutputs } from "./report.js";

type SearchSummary = Omit<SearchResult<unknown>, "model">;

const RUN_FLAGS = ["out", "predictions", "search", "queue", "report", "fee", "json"];
const MAX_PRINTED_CANDIDATES = 20;
const MINUTE_SECONDS = 60;
const HOUR_SECONDS = 3600;

/** Returns the flags that are options of the model: all except those for reading, running and writing. */
export function getModelOptions(flags: TrainFlags): object {
  const excludedNames = new Set([...RUN_FLAGS, ...Object.keys(getBarOptions(flags))]);
  return Object.fromEntries(Object.entries(flags).filter(([name]) => !excludedNames.has(name)));
}

/** Validates the options, outputs, grid and queue before it reads the data, which can be slow. */
export async function runTrain(adapter: PipelineAdapter, paths: string[], flags: TrainFlags): Promise<void> {
  const modelClass: ModelClass<unknown, object, TrainedModel & Reportable> = adapter.modelClass;
  const pipeline = getPipeline(modelClass);
  const optionEntries = Object.entries({ ...getModelOptions(flags), ...(await adapter.readOptions?.(flags)) });
  const options = Object.fromEntries(optionEntries.filter(([, value]) => value !== undefined));
  parsePipelineOptions(pipeline, options);
  const inputPaths = [...paths, ...(adapter.listInputPaths?.(flags) ?? [])];
  const optionPaths = [...(adapter.listOptionPaths?.(flags) ?? []), flags.search];
  checkOutputs([flags.out, { table: flags.predictions }, flags.report], [...inputPaths, ...optionPaths]);
  const grid = flags.search === undefined ? undefined : (parseJson(await readText(flags.search), flags.search) as Grid);
  if (grid !== undefined) parseGrid(pipeline, grid, options);

  const queue =
    flags.queue === undefined
      ? undefined
      : await (await import("../training/queue/coordinator.js")).connectQueue(flags.queue, { onNote: printNote });
  try {
    const input = await adapter.readInput(inputPaths, flags);
    printTimeEstimate(adapter.estimateTime?.(input, flags));
    const { model, ...searchFields } = await runWithProgress(async (onProgress) => {
      const runOptions = { ...options, onProgress };
      if (grid === undefined) {
        return { model: await (queue?.train(modelClass, input, runOptions) ?? modelClass.train(input, runOptions)) };
      }
      if (queue) return queue.search(modelClass, input, grid, runOptions);
      return (await import("../training/threads/executor.js")).searchOnThreads(modelClass, input, grid, runOptions);
    });
    const search = "ranking" in searchFields ? (searchFields as SearchSummary) : undefined;
    const output = adapter.getTrainOutput(model);
    const summary = { ...output.summary, search };
    await writeTrainOutput(flags, model, { ...output, summary, header: search && formatRanking(search) }, inputPaths);
  } finally {
    await queue?.close();
  }
}

/** Writes the model, predictions and report, and prints the scores. `source` is as for `writeOutputs`. */
export async function writeTrainOutput(
  flags: TrainFlags,
  model: Reportable,
  { predictions, summary, header = [], footer = [], savedNote = "" }: TrainOutput,
  source: string | string[],
) {
  const { out, json } = flags;
  await writeOutputs(
    [
      [out, JSON.stringify(model)],
      [flags.predictions, predictions],
    ],
    flags,
    model,
    source,
  );
  const lastLine = out ? `Saved ${out}. ${savedNote}`.trimEnd() : "Add --out model.json to keep the model.";
  printResult(json, summary, () => [...header, ...renderText(buildReport(model)), ...footer, lastLine]);
}

function printTimeEstimate(estimate?: { subject: string; seconds: number; advice: string }): void {
  if (!estimate || estimate.seconds < 2 * MINUTE_SECONDS) return;
  const { subject, seconds, advice } = estimate;
  const [unitSeconds, unit] = seconds < 2 * HOUR_SECONDS ? [MINUTE_SECONDS, "minute"] : [HOUR_SECONDS, "hour"];
  const duration = pluralize(Math.trunc(Number((seconds / unitSeconds).toPrecision(2))), unit);
  printNote(`${subject} may take up to about ${duration} of one core's time, which threads share. ${advice}`);
}

function formatRanking({ metric, ranking }: SearchSummary): string[] {
  const printed = ranking.slice(0, MAX_PRINTED_CANDIDATES);
  const omittedCount = ranking.length - printed.length;
  return [
    ...alignColumns([
      ["Candidate", `Inner ${metric}`],
      ...printed.map(({ options, score }) => [formatCandidate(options), score.toFixed(4)]),
    ]),
    ...(omittedCount ? [`  and ${pluralize(omittedCount, "other")}, which --json lists`] : []),
    "",
    "The first one won. Its scores below are from rows that played no part in the choice.",
    "",
  ];
}
