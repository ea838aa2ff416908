// Options and errors that the LightGBM and XGBoost importers share.
import * as v from "valibot";
import { parseOptions } from "../../core/options.js";
import { QuantwasmError } from "../../core/errors.js";
import type { Forest } from "../forest.js";
import { findForestDefect } from "../validate.js";

export interface ImportOptions {
  /**
   * Confirms that categorical features will be passed as pandas codes (`column.cat.codes`). Required if the model's
   * categories are numbers that differ from their codes, because a value could be mistaken for a code.
   */
  categoryCodes?: boolean;
}

export type Library = "LightGBM" | "XGBoost";

export function parseImportOptions(options: ImportOptions | undefined, library: Library): Required<ImportOptions> {
  return parseOptions(v.strictObject({ categoryCodes: v.optional(v.boolean(), false) }), options, `from${library}`);
}

export function createCorruptModelError(library: Library, reason: string): QuantwasmError {
  return new QuantwasmError("CORRUPT_DATA", `The ${library} model is damaged: ${reason}.`, { library });
}

export function createUnsupportedError(library: Library, feature: string): QuantwasmError {
  const message = `The ${library} model uses ${feature}, which quantwasm does not support.`;
  return new QuantwasmError("UNSUPPORTED_FORMAT", message, { library });
}

/** Returns `forest`, or throws if it has a defect. */
export function validateImportedForest(forest: Forest, library: Library): Forest {
  const defect = findForestDefect(forest);
  if (defect) throw createCorruptModelError(library, defect);
  return forest;
}

/** Throws if a numeric pandas category in `categories` differs from its index. */
export function validateCategoryCodes(categories: readonly unknown[], library: Library): void {
  const index = categories.findIndex((category, code) => typeof category !== "string" && Number(category) !== code);
  if (index < 0) return;
  const message =
    `The ${library} model was trained on pandas categories, and identifies category ${Number(categories[index])} by ` +
    `its code, ${index}. Pass codes instead of values, and confirm it by setting \`categoryCodes\` to true.`;
  throw new QuantwasmError("MISSING_OPTION", message, { option: "categoryCodes" });
}
