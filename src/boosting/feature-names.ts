// Matches named inputs to a model's features. LightGBM saves the column "ret 1m" as the feature "ret_1m", so a feature
// that has no column of its exact name takes the column that LightGBM would have renamed to it.
import { QuantwasmError } from "../core/errors.js";
import { formatValue } from "../core/format.js";
import { isColumn } from "../data/column.js";
import { isRowMajor, type Matrix, type MatrixInput, toMatrix } from "../data/matrix.js";
import type { Row } from "../data/model-input.js";
import { isArrowTable, isRowObjects, requireColumn, type TableInput, toTable } from "../data/table.js";
import type { Forest } from "./forest.js";
import { type CategoryCodes, collectCategories, encodeCategory, encodeRow } from "./text-categories.js";
import { isTextColumn, rejectNumericText } from "./text-categories.js";

/** One row of features, in which a category may be text. */
export type BoosterRow = Row | readonly (number | bigint | boolean | string | null | undefined)[];

/** A matrix or table of features, in which a category may be text. */
export type BoosterInput = MatrixInput | readonly BoosterRow[];

/** LightGBM's `Dataset::set_feature_names` replaces each ASCII space, and no other character. */
export const toLightGBMName = (name: string) => name.replaceAll(" ", "_");

/** For each of `names`, its key in `input`. Returns `names` itself unless a record or table lacks one of them. */
export function findInputKeys(input: unknown, names: readonly string[] | undefined): readonly string[] | undefined {
  if (!names || typeof input !== "object" || input === null || isColumn(input)) return names;
  if (!isArrowTable(input) && names.every((name) => name in input)) return names;
  const keys = new Set(isArrowTable(input) ? input.schema.fields.map(({ name }) => name) : Object.keys(input));
  const renamed = Map.groupBy(keys.difference(new Set(names)), toLightGBMName);
  return names.map((name) => {
    const candidates = (!keys.has(name) && renamed.get(name)) || [name];
    if (candidates.length === 1) return candidates[0];
    const message = `The columns ${candidates.map(formatValue).join(" and ")} match the feature ${formatValue(name)}.`;
    throw new QuantwasmError("AMBIGUOUS_COLUMN", `${message} Rename one of them.`, { column: name, candidates });
  });
}

/** A matrix whose text has been replaced with the codes in `textCategories`. */
export type FeatureMatrix = Matrix & Pick<Forest, "textCategories">;

/** Gives the codes of the feature with `index` and `key`, or undefined if its values are numbers. */
type CodeLookup = (column: Iterable<unknown>, index: number, key: string | number) => CategoryCodes | undefined;

/** As `toMatrix`, for the inputs of a prediction by `forest`. */
export function toFeatureMatrix(input: BoosterInput, argument: string, { names, textCategories }: Forest): Matrix {
  rejectRowMajor(input, argument, textCategories);
  return readFeatures(input, argument, names, textCategories && ((_, index) => textCategories.get(index)));
}

/** Throws if `input` is row-major, and so holds only numbers, but the model has `textCategories`. */
function rejectRowMajor(input: BoosterInput, argument: string, textCategories: Forest["textCategories"]): void {
  if (!textCategories || !isRowMajor(input)) return;
  const message = `The model has text categories, so ${argument} must be a table or an array of rows.`;
  throw new QuantwasmError("INVALID_ARGUMENT", message, { argument });
}

/** As `toMatrix`, for training data. Its text columns are categories. With `from`, they are those of that model. */
export function toTrainingMatrix(X: BoosterInput, categorical: readonly (number | string)[], from?: Forest) {
  rejectRowMajor(X, "X", from?.textCategories);
  return readFeatures(X, "X", from?.names, (column, index, key) => {
    const known = from?.textCategories?.get(index);
    if (from ? !known : !isTextColumn(column)) return undefined;
    const codes = collectCategories(column, known);
    if (!known && !categorical.includes(index) && !categorical.includes(key)) rejectNumericText(codes, key);
    return codes;
  });
}

function readFeatures(
  input: BoosterInput,
  argument: string,
  names: readonly string[] | undefined,
  findCodes?: CodeLookup,
): FeatureMatrix {
  let source = (
    isRowObjects(input) ? Object.fromEntries(toTable(input as TableInput, argument)) : input
  ) as MatrixInput;
  const keys = findInputKeys(source, names);
  const textCategories = new Map<number, CategoryCodes>();
  if (findCodes && Array.isArray(source)) {
    const rows = source as ArrayLike<unknown>[];
    const iterateColumn = (index: number) => ({ [Symbol.iterator]: () => rows.values().map((row) => row?.[index]) });
    for (let index = 0; isColumn(rows[0]) && index < rows[0].length; index++) {
      const codes = findCodes(iterateColumn(index), index, index);
      if (codes) textCategories.set(index, codes);
    }
    if (textCategories.size) source = rows.map((row) => encodeRow(row, textCategories)) as MatrixInput;
  } else if (findCodes && typeof source === "object" && source && !isColumn(source) && !isRowMajor(source)) {
    const table = new Map(toTable(source as TableInput, argument));
    (keys ?? [...table.keys()]).forEach((key, index) => {
      const column = requireColumn(table, key, argument) as Iterable<unknown>;
      const codes = findCodes(column, index, key);
      if (!codes) return;
      textCategories.set(index, codes);
      table.set(
        key,
        Float64Array.from(column, (cell) => encodeCategory(cell, codes, key)),
      );
    });
    if (textCategories.size) source = Object.fromEntries(table);
  }
  const matrix = toMatrix(source, argument, keys);
  return { ...matrix, ...(names && matrix.names && { names }), ...(textCategories.size > 0 && { textCategories }) };
}
