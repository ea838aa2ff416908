// yfinance's two-level column index: each column has a field and a ticker.

const PAIR = /^\('(.*)', '(.*)'\)$/;
const isCloseName = (name: string) => /^(Adj )?Close$/.test(name);

/**
 * Reads a CSV header of several rows: Price and Ticker in either order, then the name of the times; or, once the index
 * has been reset, the fields and then the tickers. With several tickers, the names are those that pandas gives the same
 * columns in Parquet and Feather.
 */
export function parseStackedHeader([top, second = [], third = []]: readonly (readonly string[])[]) {
  const [fields, tickers] = top[0] === "Ticker" ? [second, top] : [top, second];
  const hasLabels = fields[0] === "Price" && tickers[0] === "Ticker";
  const isIndexReset =
    /^Date(time)?$/.test(top[0]) && second[0] === "" && /[A-Z]/.test(second[top.findIndex(isCloseName)] ?? "");
  if (fields.length !== tickers.length || !(hasLabels || isIndexReset)) return undefined;

  const hasIndexRow = hasLabels && third.length > 0 && !third.slice(1).some(Boolean) && !/\d/.test(third[0]);
  const distinctTickers = new Set(tickers.slice(1).filter(Boolean));
  const names = fields.map((field, k) => {
    if (k === 0 && hasLabels) return hasIndexRow ? third[0] : "";
    return distinctTickers.size > 1 && tickers[k] ? `('${field}', '${tickers[k]}')` : field;
  });
  return { rows: hasIndexRow ? 3 : 2, names, asset: distinctTickers.size === 1 ? [...distinctTickers][0] : undefined };
}

/** Maps each ticker's field names to its columns, if `names` are such pairs. Columns without a ticker belong to all. */
export function splitByTicker(names: readonly string[]): Map<string, Map<string, string>> | undefined {
  const pairs = names.map((name) => PAIR.exec(name)?.slice(1) ?? [name, ""]);
  const level = pairs.find((pair) => pair[1] && pair.some(isCloseName))?.findIndex(isCloseName);
  if (level === undefined) return undefined;
  const sharedColumns = pairs.flatMap(([field, ticker], index) => (ticker ? [] : [[field, names[index]] as const]));
  const columnsByTicker = new Map<string, Map<string, string>>();
  for (const [index, pair] of pairs.entries()) {
    if (pair[1])
      columnsByTicker.getOrInsertComputed(pair[1 - level], () => new Map(sharedColumns)).set(pair[level], names[index]);
  }
  return columnsByTicker;
}
