import * as v from "valibot";
import { QuantwasmError } from "../../core/errors.js";
import { pluralize } from "../../core/format.js";
import { deserializeField } from "../../core/serialization.js";
import type { TableInput } from "../../data/table.js";
import { ensembleSchema, serializeEnsemble } from "../../ensemble/ensemble.js";
import { rejectUnusedOption } from "../../training/options.js";
import { type Pipeline, SEARCH_FOLD_COUNT } from "../../training/pipeline.js";
import { type ActionsDataset, addFolds, type PolicyFit, readTrades } from "./dataset.js";
import { type ActionsEvaluation, evaluateActions, UTILITY } from "./evaluate.js";
import { type ResolvedActionsOptions, createActionsOptionEntries, probabilitySchema } from "./options.js";
import type { ActionsState } from "./policy.js";
import { DEFAULT_PRESET } from "./presets/default.js";
import { PUBLISHED_PRESET } from "./presets/published.js";

const FORMAT = { kind: "actions model" };
const PRESETS = { default: DEFAULT_PRESET, published: PUBLISHED_PRESET };

export const actionsPipeline: Pipeline<
  TableInput,
  ResolvedActionsOptions,
  ActionsDataset,
  PolicyFit,
  ActionsState,
  ActionsEvaluation
> = {
  name: "actions",
  modelName: "ActionsModel",
  metric: UTILITY,
  presets: PRESETS,
  createOptionEntries: createActionsOptionEntries,
  validateOptions(options) {
    const hasPublishedNetworks = options.preset === "published" && options.models.includes("network");
    rejectUnusedOption(options, "networkFolds", hasPublishedNetworks, 'the networks of `preset: "published"`');
    const canSkipDates = !options.skipDates?.length || options.models.includes("trees");
    rejectUnusedOption(options, "skipDates", canSkipDates, '"trees" in `models`');
    if (!(options.gap! < options.horizon!)) return;
    const message = `\`gap\` is ${options.gap}, but must be at least \`horizon\`, which is ${options.horizon}.`;
    throw new QuantwasmError("INVALID_OPTION", message, { option: "gap" });
  },
  buildDataset,
  fit: (context) => PRESETS[context.options.preset].fit(context),
  assembleModel(dataset, options, foldFits, finalFit) {
    const final = PRESETS[options.preset].combineFits?.(options, foldFits, finalFit) ?? finalFit;
    const state = { settings: dataset.settings, ensemble: final.ensemble, threshold: final.threshold };
    return { state, evaluation: evaluateActions(dataset, options, foldFits, final) };
  },
  searchable: { datasetOptions: ["fill", "featureColumns", "skipDates"], fitOptions: ["threshold", "networkFolds"] },
  splitForSearch(table, options) {
    const { gap, folds, dates } = buildDataset(table, options);
    const { start, end } = folds[0].train;
    return {
      description: `the ${pluralize(end - start, "date")} that the first fold is fitted on`,
      buildRankingDataset: (candidate) =>
        buildDataset(table, { ...candidate, folds: SEARCH_FOLD_COUNT, gap }, dates[end]),
    };
  },
  scoreCandidate(dataset, options, foldFits) {
    // Every loss has a utility of 0, so the profit breaks ties.
    const { utility, profit } = evaluateActions(dataset, options, foldFits, foldFits.at(-1)!);
    return [utility, profit];
  },
  format: FORMAT,
  serializeState: ({ settings, threshold, ensemble }) => ({
    settings: JSON.parse(JSON.stringify(settings)) as object,
    threshold,
    ensemble: serializeEnsemble(ensemble),
  }),
  deserializeState(body) {
    const schema = v.strictObject({ settings: settingsSchema(), threshold: probabilitySchema, ensemble: v.unknown() });
    const state = deserializeField(body, FORMAT.kind, undefined, schema);
    const membersSchema = ensembleSchema(FORMAT.kind, state.settings.columns.features.length);
    return { ...state, ensemble: deserializeField(state.ensemble, FORMAT.kind, "members", membersSchema) };
  },
};

function buildDataset(table: TableInput, options: ResolvedActionsOptions, endDate?: number): ActionsDataset {
  const preset = PRESETS[options.preset];
  return addFolds(readTrades(table, options, preset, endDate), options, preset);
}

function settingsSchema() {
  const names = v.pipe(v.array(v.string()), v.nonEmpty("at least one name"));
  const name = v.optional(v.string());
  return v.strictObject({
    preset: v.picklist(["default", "published"]),
    columns: v.strictObject({ date: v.string(), weight: name, sequence: name, returns: names, features: names }),
    fill: v.picklist(["forward", "none"]),
  });
}
