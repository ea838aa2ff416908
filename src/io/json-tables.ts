// Finds the table in a JSON document that is one object, such as a pandas export or a saved API reply.
import { QuantwasmError } from "../core/errors.js";
import { formatValue } from "../core/format.js";
import { checkLimit, INPUT_LIMITS } from "../core/limits.js";

export type JsonObject = Record<string, unknown>;

export interface JsonTable {
  /** All arrays or all objects, if the table is valid. */
  readonly rows: unknown[];
  /** The column names, for rows that are arrays. */
  readonly names?: string[];
  readonly asset?: string;
}

const MAX_DEPTH = 8;
const CANDLE_NAMES = ["symbol", "time", "open", "high", "low", "close", "volume"];
/** Keys under which APIs put their rows. Any other key of an array of rows is taken as a symbol. */
const CONTAINER_KEY =
  /^(data|results?|list|items|rows|records|values|bars|prices|historical|ohlcv?|k_?lines?|candle\w*)$/i;

export const isObject = (value: unknown): value is JsonObject =>
  typeof value === "object" && value !== null && !Array.isArray(value);
const isRowArray = (value: unknown): value is unknown[] =>
  Array.isArray(value) && (isObject(value[0]) || Array.isArray(value[0]));

export const getField = (row: unknown, name: string) =>
  Object.hasOwn(row as JsonObject, name) ? (row as JsonObject)[name] : null;

/** Returns the one table at any depth of `document`, or pandas' columns keyed by index, or else a table of one row. */
export function extractTable(document: JsonObject, file: string): JsonTable {
  const names = Object.keys(document);
  const values = Object.values(document);
  checkLimit(names.length, INPUT_LIMITS.columns, file, "columns");
  const tables = findTables(document, file, 0);
  if (tables.length === 1) return tables[0];
  if (values.length && values.every(isObject)) {
    const index = Object.keys(values[0]);
    if (values.every((column) => Object.keys(column).length === index.length)) {
      const rows = index.map((key) => [key, ...values.map((column) => getField(column, key))]);
      return { rows, names: ["__index_level_0__", ...names] };
    }
  }
  return { rows: [document] };
}

/** `outerAsset` is the symbol that an enclosing object gives. */
function findTables(object: JsonObject, file: string, depth: number, outerAsset?: string): JsonTable[] {
  const entries = Object.entries(object);
  const asset = [object.symbol, object.ticker, outerAsset].find((value) => typeof value === "string");
  const arrays = entries.filter((entry): entry is [string, unknown[]] => Array.isArray(entry[1]));
  const rowArrays = arrays.filter(([, array]) => isRowArray(array));
  const containers = rowArrays.filter(([key]) => CONTAINER_KEY.test(key));
  const hasOnlyArrays = arrays.length > 0 && arrays.length === entries.length;

  if (containers.length === 1) {
    const [[, rows]] = containers;
    const [, names] = arrays.find(([key, array]) => /column|field/i.test(key) && typeof array[0] === "string") ?? [];
    return [{ rows, names: names?.map(String), asset }];
  }
  if (hasOnlyArrays && rowArrays.length && arrays.every(([, array]) => !array.length || isRowArray(array))) {
    return [concatenateSymbols(rowArrays)];
  }
  const columns = depth || !hasOnlyArrays ? arrays.filter(([, array]) => array.length && !isRowArray(array)) : arrays;
  const uneven = columns.find(([, array]) => array.length !== columns[0][1].length);
  if (uneven && hasOnlyArrays && !depth) {
    const message = `${file}: columns ${formatValue(columns[0][0])} and ${formatValue(uneven[0])} differ in length.`;
    throw new QuantwasmError("LENGTH_MISMATCH", message, { location: file, column: uneven[0] });
  }
  if (!uneven && ((hasOnlyArrays && !depth) || (columns.length > 1 && !rowArrays.length))) {
    const rows = columns[0][1].map((_, row) => columns.map(([, array]) => array[row]));
    return [{ rows, names: columns.map(([key]) => key), asset }];
  }
  return entries.flatMap(([key, value]) => {
    if (isRowArray(value)) return { rows: value, asset: asset ?? (/^[A-Z\d]{2}[^a-z]*$/.test(key) ? key : undefined) };
    return isObject(value) && depth < MAX_DEPTH ? findTables(value, file, depth + 1, asset) : [];
  });
}

/** Joins arrays of rows that are keyed by symbol. Rows that are arrays are ccxt candles. */
function concatenateSymbols(rowsBySymbol: readonly [string, unknown[]][]): JsonTable {
  const rows = rowsBySymbol.flatMap(([symbol, candles]) =>
    candles.map((candle) => {
      if (Array.isArray(candle)) return [symbol, ...candle.slice(0, CANDLE_NAMES.length - 1)];
      return isObject(candle) ? { symbol, ...candle } : candle;
    }),
  );
  return { rows, names: Array.isArray(rows[0]) ? CANDLE_NAMES.slice(0, Math.max(6, rows[0].length)) : undefined };
}
