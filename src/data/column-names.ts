// Matches column names, ignoring case and separators.
import { QuantwasmError } from "../core/errors.js";
import { formatTruncatedList, formatValue } from "../core/format.js";

// Space-separated column keys, in order of preference.
export const TIME_KEYS =
  "opentime timeopen starttime timestamp unix unixtimestamp unixtime datetime date time gmttime localtime";
const RARE_TIME_KEYS =
  "timestampms timems opentimems timeutc dateutc datetimeutc timestamputc tradedate tsevent day ts t";
export const INDEX_KEYS = "indexlevel0 index unnamed0 column1";
const SYMBOL_KEYS =
  "symbol ticker assetid asset pair instrument instrumentname coin sym stockid code market assetname name";
export const ADJUSTED_CLOSE_KEYS = "adjclose adjustedclose closeadj";
export const CLOSE_KEYS = "close closeprice closingprice priceclose closelast last lastprice price";

/** Returns the key that columns are matched by: `<CLOSE>`, `Close` and ` close ` have the same key. */
export function getColumnKey(name: string): string {
  return name.replace(/[^\p{L}\p{N}]/gu, "").toLowerCase() || name;
}

/** Returns the element of `names` that equals `requested`, or else has its key. `source` names the table in errors. */
export function findColumn(names: readonly string[], requested: string, source: string): string {
  const name = findOptionalColumn(names, requested, source);
  if (name !== undefined) return name;
  const message = `${source} has no column ${formatValue(requested)}. Its columns are: ${formatTruncatedList(names)}.`;
  throw new QuantwasmError("MISSING_COLUMN", message, { column: requested, location: source });
}

/** The same as `findColumn`, but returns undefined if there is no match. */
export function findOptionalColumn(
  names: readonly string[],
  requested?: string,
  source = "The table",
): string | undefined {
  if (requested === undefined || names.includes(requested)) return requested;
  return findByKeys(names, [getColumnKey(requested)], source);
}

/** Returns the element of `names` that has the earliest of `keys`, which may be a space-separated string. */
export function findByKeys(
  names: readonly string[],
  keys: string | readonly string[],
  source: string,
): string | undefined {
  const namesByKey = Map.groupBy(names, getColumnKey);
  const key = (typeof keys === "string" ? keys.split(" ") : keys).find((candidate) => namesByKey.has(candidate));
  const matches = namesByKey.get(key!) ?? [];
  if (matches.length < 2) return matches[0];
  const message = `${source} has two columns of one name: ${formatTruncatedList(matches)}.`;
  throw new QuantwasmError("AMBIGUOUS_COLUMN", message, { column: matches[0], location: source });
}

export function hasKey(name: string, keys: string): boolean {
  return ` ${keys} `.includes(` ${getColumnKey(name)} `);
}

export function isTimeName(name: string): boolean {
  return hasKey(name, `${TIME_KEYS} ${RARE_TIME_KEYS}`);
}

export function guessTimeColumn(names: readonly string[], source: string): string | undefined {
  // T, TS and DAY are also tickers, and "T" beside "t" is a close time, so they are the last choice.
  const keys = `${TIME_KEYS} ${RARE_TIME_KEYS} ${INDEX_KEYS}`;
  const isWide = !guessCloseColumn(names, source) || names.includes("t");
  const preferred = names.filter((name) => !(isWide && /^(T|TS|DAY)$/.test(name)));
  return findByKeys(preferred, keys, source) ?? findByKeys(names, keys, source);
}

export function guessSymbolColumn(names: readonly string[], source: string): string | undefined {
  return findByKeys(names, SYMBOL_KEYS, source);
}

export function guessCloseColumn(names: readonly string[], source: string): string | undefined {
  // O, H, L and C in upper case are also tickers, so their values decide.
  const hasLetters = ["o", "h", "l", "c"].every((letter) => names.includes(letter));
  return findByKeys(names, `${ADJUSTED_CLOSE_KEYS} ${CLOSE_KEYS}`, source) ?? (hasLetters ? "c" : undefined);
}
