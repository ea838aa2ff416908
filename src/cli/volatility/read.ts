// Books, trades and bars from files, a table at a time.
import { DEFAULT_ASSET_NAME } from "../../data/bars.js";
import { findColumn } from "../../data/column-names.js";
import { QuantwasmError } from "../../core/errors.js";
import { formatCount } from "../../core/format.js";
import { openFiles } from "../../io/node/index.js";
import { isDataName, parseFileName } from "../../io/names.js";
import { readBars } from "../../io/read-bars.js";
import { type Columns, readNamedTables } from "../../io/read-table.js";
import { VolatilityData } from "../../pipelines/volatility/buckets/data.js";
import { findTimestampColumn } from "../../pipelines/volatility/buckets/reading.js";
import { type BarFlags, getBarOptions, getTableOptions, getUnitAfterReading } from "../input.js";
import { runWithProgress } from "../output.js";

export interface DataFlags extends BarFlags {
  book?: string[];
  trades?: string[];
  bars?: string[];
}

const SOURCE_WORD = /(^|[-_ .])(order_?book|book(ticker)?|quotes?|(agg)?trades?)(?=$|[-_ .])/gi;

export const listDataPaths = ({ book = [], trades = [], bars = [] }: DataFlags) => [...book, ...trades, ...bars];

/**
 * Reads the files that `flags` name. A file without a stock column gets its stock from its file name, unless it is the
 * only file of its source and there are no bars or model `stocks` to match.
 */
export async function readData(flags: DataFlags, bucket?: number | string, stocks?: readonly string[]) {
  if (!listDataPaths(flags).length)
    throw new QuantwasmError("MISSING_OPTION", "Give the data with --book, --trades or --bars.");
  const data = new VolatilityData({ bucket });
  if (flags.bars) data.addBars(await readBars(await openFiles(flags.bars), { ...getBarOptions(flags), fields: [] }));
  const book = await openFiles(flags.book ?? []);
  const trades = await openFiles(flags.trades ?? []);
  const hasSeveralFiles = [book, trades].some((files) => files.filter(({ name }) => isDataName(name)).length > 1);
  const usesFileNames = stocks ? !stocks.includes(DEFAULT_ASSET_NAME) : hasSeveralFiles || Boolean(flags.bars);
  const options = getTableOptions(flags, flags.timeColumn ?? findTimestampColumn);
  await runWithProgress(async (onProgress) => {
    for (const files of [book, trades].filter(({ length }) => length)) {
      const rowsRead = new Map<string, number>();
      for await (const { table, file } of readNamedTables(files, options)) {
        onProgress({
          stage: `Reading ${files === book ? "books" : "trades"}`,
          fraction: Math.min(1, rowsRead.size / files.length),
        });
        const rowOffset = rowsRead.get(file) ?? 0;
        const name = rowOffset ? `${file} after its first ${formatCount(rowOffset)} rows` : file;
        const stock = (usesFileNames && parseFileName(file).asset.replace(SOURCE_WORD, "")) || DEFAULT_ASSET_NAME;
        const method = files === book ? "addBook" : "addTrades";
        data[method](addCanonicalNames(table, file, flags), { name, stock, timeUnit: getUnitAfterReading(flags) });
        rowsRead.set(file, rowOffset + Object.values(table)[0].length);
      }
    }
  });
  return data;
}

/** Adds the columns that --time-column and --symbol-column name as `timestamp` and `stock_id`, which take priority. */
function addCanonicalNames(table: Columns, file: string, { timeColumn, symbolColumn }: BarFlags): Columns {
  const selectColumn = (canonicalName: string, name?: string) =>
    name === undefined ? {} : { [canonicalName]: table[findColumn(Object.keys(table), name, file)] };
  const selected = { ...selectColumn("timestamp", timeColumn), ...selectColumn("stock_id", symbolColumn) };
  return { ...selected, ...table, ...selected };
}
