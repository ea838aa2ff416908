// The saved form of a model.
import * as v from "valibot";
import { QuantwasmError } from "../../core/errors.js";
import { createCorruptDataError, deserializeField } from "../../core/serialization.js";
import { type Ensemble, ensembleSchema, serializeEnsemble } from "../../ensemble/ensemble.js";
import type { FeatureProgram } from "../../features/compiler.js";
import { compileModel } from "./expressions.js";
import { createModelMigration } from "./migrations/model.js";
import { type ReturnsSettings, settingsSchema } from "./settings.js";

export interface ReturnsState {
  settings: ReturnsSettings;
  families: Ensemble[];
  /** The compiled `settings.expressions`. It is not saved. */
  program: FeatureProgram;
}

export const MODEL_FORMAT = { kind: "returns model", migrations: [/* @__PURE__ */ createModelMigration()] };

export function serializeState({ settings, families }: ReturnsState): object {
  return { settings: structuredClone(settings), families: families.map(serializeEnsemble) };
}

export function deserializeState(body: unknown): ReturnsState {
  const { kind } = MODEL_FORMAT;
  const { settings, families } = deserializeField(
    body,
    kind,
    undefined,
    v.strictObject({ settings: settingsSchema(), families: v.unknown() }),
  );
  const familyCount = settings.preset === "published" && settings.target === "net" ? 2 : 1;
  const familiesSchema = v.pipe(
    v.array(ensembleSchema(kind, settings.expressions.features.length)),
    v.length(familyCount),
  );
  const ensembles = deserializeField(families, kind, "members", familiesSchema);
  try {
    return { settings, families: ensembles, program: compileModel(settings, settings.expressions) };
  } catch (error) {
    throw error instanceof QuantwasmError
      ? createCorruptDataError(kind, `its expressions are invalid (${error.message})`)
      : error;
  }
}
