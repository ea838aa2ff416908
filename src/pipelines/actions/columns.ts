// Assigns the roles of a table's columns: date, weight, sequence number, returns and features.
import { QuantwasmError } from "../../core/errors.js";
import { formatTruncatedList, formatValue } from "../../core/format.js";
import { findColumn, findOptionalColumn, getColumnKey, hasKey, isTimeName } from "../../data/column-names.js";
import { isArrowVector, isNumeric } from "../../data/column.js";
import type { Table, TableColumn } from "../../data/table.js";
import type { ResolvedActionsOptions } from "./options.js";

/** The names of a table's columns, by role. */
export interface ActionsColumns {
  date: string;
  weight?: string;
  /** A number that increases through the rows of one date, such as `ts_id`. */
  sequence?: string;
  /** The scored return is first. */
  returns: string[];
  features: string[];
}

const ARROW_BOOL = 6;
const RETURN_KEYS = "resp response forwardreturn futurereturn fwdreturn fwdret target return returns ret";
/** Words that mark a column as an outcome, a value from after the trade, or an id. */
const NON_FEATURE_WORDS =
  "resp response responder ret rets return returns logret target label y outcome result action pnl profit gain win " +
  "won exit mfe mae fwd forward future next ahead lead duration held id idx index row unnamed column";

/** Removes a horizon suffix: edge, edge_5 and edge_10m have the same stem. */
const getStem = (name: string) => getColumnKey(name).replace(/\d+\p{L}{0,4}$/u, "");
const getOnlyItem = (names: readonly string[]) => (names.length === 1 ? names[0] : undefined);

export function assignColumns(
  table: Table,
  options: ResolvedActionsOptions,
): { columns: ActionsColumns; unused: string[] } {
  const names = [...table.keys()];
  const resolveName = (name: string) => findColumn(names, name, "The table");
  const { dateColumn = findDateColumn(names), weightColumn = findOptionalColumn(names, "weight") } = options;
  if (dateColumn === undefined) throw createMissingRoleError(names, "single date column", "dateColumn");
  const date = resolveName(dateColumn);
  const weight = weightColumn === undefined ? undefined : resolveName(weightColumn);
  const returns = options.returnColumns?.map(resolveName) ?? findReturnColumns(names);
  const others = names.filter((name) => name !== date && name !== weight && !returns.includes(name));
  const features = options.featureColumns?.map(resolveName) ?? others.filter((name) => /^feature(?![a-z])/i.test(name));
  if (!features.length) throw createMissingFeaturesError(table, others, returns);

  // The weight is known when the trade is decided, so it may also be a feature.
  const assigned = [date, ...returns, ...features, ...(features.includes(weight!) ? [] : [weight])];
  const duplicate = assigned.find((name, index) => assigned.indexOf(name) < index);
  if (duplicate !== undefined) {
    const message = `Column ${formatValue(duplicate)} is given twice. Each has one role: date, weight, return or feature.`;
    throw new QuantwasmError("AMBIGUOUS_COLUMN", message, { column: duplicate });
  }
  const unused = others.filter((name) => !features.includes(name));
  return { columns: { date, weight, sequence: findSequenceColumn(table, unused), returns, features }, unused };
}

/** Returns the one of `candidates` that orders the rows within a date, if there is one. */
export function findSequenceColumn(table: Table, candidates: readonly string[]): string | undefined {
  const numeric = candidates.filter((name) => hasNumbers(table.get(name)!));
  return findOptionalColumn(numeric, "ts_id") ?? findOptionalColumn(numeric, "time_id") ?? numeric.find(isTimeName);
}

export function findDateColumn(names: readonly string[]): string | undefined {
  const standardName = findOptionalColumn(names, "date") ?? findOptionalColumn(names, "date_id");
  return standardName ?? getOnlyItem(names.filter(isTimeName));
}

/** Only `resp` has further horizons by default, because a column such as `return_5` may be a past return. */
function findReturnColumns(names: readonly string[]): string[] {
  const resp = findOptionalColumn(names, "resp");
  if (resp !== undefined) return [resp, ...names.filter((name) => /^resp\d+$/.test(getColumnKey(name)))];
  const matches = names.filter((name) => hasKey(getStem(name), RETURN_KEYS));
  const scored = getOnlyItem(matches.filter((name) => hasKey(name, RETURN_KEYS))) ?? getOnlyItem(matches);
  if (scored === undefined) throw createMissingRoleError(names, "single return column", "returnColumns");
  return [scored];
}

/** A name cannot prove that a column is known before the trade, so the error only lists the plausible ones. */
function createMissingFeaturesError(table: Table, names: readonly string[], returns: readonly string[]) {
  const candidates = names.filter((name) => {
    // The name is split both with and without camel case, to match PnL as well as fwdReturn.
    const words = `${name} ${name.replace(/(\p{Ll})(\p{Lu})/gu, "$1 $2")}`.match(/\p{L}+/gu) ?? [];
    const isOutcome =
      words.some((word) => hasKey(word, NON_FEATURE_WORDS)) || returns.map(getStem).includes(getStem(name));
    return !isOutcome && name.trim() && !isTimeName(name) && hasNumbers(table.get(name)!);
  });
  if (!candidates.length) return createMissingRoleError([...table.keys()], "features", "featureColumns");
  const message = `The table has no feature_* columns. Set \`featureColumns\` to those that are known before the trade. The candidates are: ${JSON.stringify(candidates)}`;
  return new QuantwasmError("MISSING_OPTION", message, { option: "featureColumns", expected: candidates });
}

/** True for a column with at least one number, so that text in a numeric column is reported instead of ignored. */
function hasNumbers(column: TableColumn): boolean {
  if (isArrowVector(column)) return isNumeric(column) || column.type.typeId === ARROW_BOOL;
  return !Array.isArray(column) || column.some((cell) => ["number", "bigint", "boolean"].includes(typeof cell));
}

function createMissingRoleError(names: readonly string[], role: string, option: string): QuantwasmError {
  const message = `The table has no ${role} under a standard name. Its columns are: ${formatTruncatedList(names)}. Set \`${option}\`.`;
  return new QuantwasmError("MISSING_COLUMN", message, { option });
}
