import { QuantwasmError } from "../../core/errors.js";
import { formatCount, formatTruncatedList, pluralize } from "../../core/format.js";
import { parseJson } from "../../core/serialization.js";
import { getAlpha158Expressions } from "../../features/alpha158.js";
import { compileFeatures, type Features } from "../../features/compiler.js";
import { computeFeatures } from "../../features/compute.js";
import { readBars } from "../../io/index.js";
import { checkOutputs, openFiles, readText, writeTable } from "../../io/node/index.js";
import { getBarOptions } from "../input.js";
import { formatNoteLines, printResult, runWithProgress } from "../output.js";
import type { FeaturesFlags } from "./command.js";

/** Returns the file that the value of --features names, or undefined for the built-in set. */
export const getFeaturesPath = (flag?: string) => (flag?.toLowerCase() === "alpha158" ? undefined : flag);

/** Returns the expressions that the value of --features stands for. The compiler validates them. */
export async function readFeatures(flag: string): Promise<Features> {
  const path = getFeaturesPath(flag);
  return path === undefined ? getAlpha158Expressions() : (parseJson(await readText(path), path) as Features);
}

export async function writeFeatures(paths: string[], flags: FeaturesFlags): Promise<void> {
  const { out, dtype, threads } = flags;
  checkOutputs([{ table: out }], [...paths, getFeaturesPath(flags.features)]);
  const features = await readFeatures(flags.features);
  const { names, fields } = compileFeatures(features);
  const feature = names.find((name) => name === "time" || name === "asset");
  if (feature) {
    const message = `A feature cannot be named "${feature}", which is another column of the table.`;
    throw new QuantwasmError("INVALID_ARGUMENT", message, { feature });
  }
  const panel = await readBars(await openFiles(paths), { ...getBarOptions(flags), fields: [...fields.keys()] });
  const table = await runWithProgress((onProgress) => computeFeatures(panel, features, { dtype, threads, onProgress }));
  const { assets, assetIndices, notes } = panel;
  await writeTable(out, {
    time: { times: table.time },
    asset: { codes: assetIndices, labels: assets },
    ...table.features,
  });
  const emptyFeatures = names.filter((name) => table.features[name].every(Number.isNaN));
  const allNotes = emptyFeatures.length
    ? [...notes, `These features are missing in every row: ${formatTruncatedList(emptyFeatures)}.`]
    : notes;
  const result = { rows: assetIndices.length, assets, features: names, out, notes: allNotes };
  printResult(flags.json, result, () => [
    `Wrote ${pluralize(names.length, "feature")} for ${pluralize(result.rows, "bar")} to ${out}`,
    `Assets (${formatCount(assets.length)}): ${formatTruncatedList(assets)}`,
    ...formatNoteLines(allNotes),
  ]);
}
