// First stage of column inference: what a table's header and first row determine. bar-roles.ts checks the values.
import { QuantwasmError } from "../core/errors.js";
import { formatTruncatedList } from "../core/format.js";
import {
  ADJUSTED_CLOSE_KEYS,
  CLOSE_KEYS,
  findByKeys,
  findColumn,
  getColumnKey,
  guessCloseColumn,
  guessSymbolColumn,
  guessTimeColumn,
  hasKey,
  INDEX_KEYS,
  isTimeName,
  TIME_KEYS,
} from "./column-names.js";
import { parseTimeOfDay } from "./time.js";

export interface ColumnOptions {
  /** The column of the bars' open times. */
  timeColumn?: string;
  /** The column of asset names. */
  symbolColumn?: string;
  /** The column of closes. */
  closeColumn?: string;
  /** The fields to load besides `close`, such as `["high", "low"]`. Unknown names are ignored. Default: all. */
  fields?: readonly string[];
}

export interface TableHeader {
  readonly names: readonly string[];
  /** False if the table has no header, and `names` are column_1, column_2, … */
  readonly hasNames: boolean;
  /** An element is undefined if the cell is not known before reading. */
  readonly firstRow?: readonly unknown[];
}

/** A "price" must be a number, an "optionalNumber" is NaN if it is not, and "auto" is a number or text. */
export type BarColumnType = "time" | "text" | "price" | "optionalNumber" | "auto";

export interface ColumnPlan extends TableHeader {
  /** The table's name in error messages. */
  readonly source: string;
  readonly time: string;
  /** The time of day, if `time` holds only the date. */
  readonly clock?: string;
  readonly symbol?: string;
  /** Whether `fields.close` comes from the `closeColumn` option. */
  readonly isCloseExplicit: boolean;
  /** The column of each field, by its name alone. Empty if no column is named as the close. */
  readonly fields: ReadonlyMap<string, string>;
  /** The columns to read. */
  readonly types: ReadonlyMap<string, BarColumnType>;
}

const ROLE_KEYS = {
  open: "open openprice openingprice priceopen o",
  high: "high highprice pricehigh hi h",
  low: "low lowprice pricelow lo l",
  volume: "volume basevolume totalvolume tickvol vol v qty quantity size",
  confirm: "confirm confirmed closed isclosed complete iscomplete final isfinal",
};
/** Binance's kline fields, under the names that its archive and its API documentation use. */
const KLINE_KEYS = {
  quote_volume: "quotevolume quoteassetvolume",
  trades: "trades count numberoftrades",
  taker_buy_volume: "takerbuyvolume takerbuybaseassetvolume takerbuybasevolume",
  taker_buy_quote_volume: "takerbuyquotevolume takerbuyquoteassetvolume",
};
const QUOTE_KEYS = { bid: "bid bidprice bestbid bestbidprice", ask: "ask askprice bestask bestaskprice" };
/** The fields that are read whatever the `fields` option is, because validation or scaling needs them. */
const CONTROL_FIELDS = ["open", "high", "low", "confirm", "unadjusted_close", "ask"];

const formatCell = (cell: unknown) => (typeof cell === "object" ? "" : String(cell as string).trim());
const isDateCell = (cell: unknown) =>
  cell instanceof Date ||
  /^\d{1,4}([-/.])\w{1,3}\1\d{2}|^\d{8}[ T]\d|^(\d\d? )?[a-z]{3,9}\.? (\d\d?,? )?\d{4}/i.test(formatCell(cell));
/** Matches a Unix time from 2001 to 2033 in any unit, or a date as eight digits. */
const isEpochCell = (cell: unknown) => /^1\d{9}(\d{3}){0,3}(\.\d+)?$|^(19|20)\d\d[01]\d[0-3]\d$/.test(formatCell(cell));

/** Returns false if `header` has neither a time nor a close. */
export function canHoldBars({ names, firstRow }: TableHeader, source: string): boolean {
  return Boolean(guessTimeColumn(names, source) ?? guessCloseColumn(names, source) ?? firstRow?.some(isDateCell));
}

/** Parses a time of day, such as 09:30 or 93000, to milliseconds. Returns NaN for anything else. */
export function parseClockCell(cell: unknown): number {
  const text = formatCell(cell);
  return parseTimeOfDay(/^\d{1,6}$/.test(text) ? text.padStart(6, "0").replace(/\B(?=(\d\d)+$)/g, ":") : text);
}

export function createMissingColumnError(
  { source, names }: Pick<ColumnPlan, "source" | "names">,
  role: "time" | "close",
  reason = "",
) {
  const message = `${source} has no ${role} column${reason}. Its columns are: ${formatTruncatedList(names)}. Name it with \`${role}Column\`.`;
  return new QuantwasmError("MISSING_COLUMN", message, { option: `${role}Column`, location: source });
}

/** Chooses the time and symbol columns, names the fields, and lists the columns to read. */
export function planColumns(header: TableHeader, source: string, options: ColumnOptions): ColumnPlan {
  const { names, hasNames, firstRow } = header;
  const resolveOption = (name?: string) =>
    name === undefined ? name : findColumn(names, !hasNames && /^\d+$/.test(name) ? `column_${name}` : name, source);
  const { time, clock, unused } = chooseTimeColumns(header, source, resolveOption(options.timeColumn));
  if (hasNames && options.timeColumn === undefined && (isDateCell(time) || isEpochCell(time))) {
    const message = `${source}: the first row has the time ${time}, but has a cell that is not a number. Correct it, or add a header.`;
    throw new QuantwasmError("INVALID_VALUE", message, { location: source });
  }
  let others = names.filter((name) => name !== time && name !== clock && name !== unused);
  const explicitClose = resolveOption(options.closeColumn);
  const close = explicitClose ?? guessCloseColumn(others, source);
  const quotes = Object.values(QUOTE_KEYS).map((keys) => others.find((name) => hasKey(name, keys)));
  const hasQuotes = !quotes.includes(undefined);

  // A numeric "name" is a currency code. In a wide table, ASSET or COIN is a ticker unless its cells are words.
  const isWord = (name: string) =>
    /\p{L}{2}|^\p{L}/u.test(formatCell(firstRow?.[names.indexOf(name)] ?? "").replace(/^(nan|null|none)$/i, ""));
  const isCode = (name: string) => hasKey(name, "name") && /^\d+$/.test(formatCell(firstRow?.[names.indexOf(name)]));
  const symbolCandidates = others.filter(
    (name) =>
      name !== close &&
      (close || hasQuotes || !hasNames ? !isCode(name) : isWord(name) || hasKey(name, "symbol ticker assetid")),
  );
  const symbol = resolveOption(options.symbolColumn) ?? guessSymbolColumn(symbolCandidates, source);
  if (new Set([time, symbol ?? 0, close ?? 1]).size < 3) {
    throw new QuantwasmError(
      "INVALID_OPTION",
      `${source}: the time, symbol and close must be three different columns.`,
      { location: source },
    );
  }
  others = others.filter((name) => name !== symbol && name !== close);

  const types = new Map<string, BarColumnType>([[time, "time"]]);
  for (const name of [symbol, clock]) if (name !== undefined) types.set(name, "text");
  const plan = { ...header, source, time, clock, symbol, types, isCloseExplicit: explicitClose !== undefined };
  if (close === undefined && !hasQuotes) {
    for (const name of others)
      if (!hasNames || !hasKey(name, `${TIME_KEYS} ${INDEX_KEYS}`))
        types.set(name, others.length > 1 ? "auto" : "price");
    return { ...plan, fields: new Map() };
  }

  const fields = nameFields(others, close ?? quotes[0]!, source);
  if (close === undefined) fields.set("bid", quotes[0]!).set("ask", quotes[1]!);
  // Without named open, high and low columns, any column may have one of those roles.
  const requested = ["open", "high", "low"].every((role) => fields.has(role)) ? options.fields : undefined;
  for (const [field, name] of fields) {
    if (field === "close" || (field === "ask" && close === undefined)) types.set(name, "price");
    else if (!requested || requested.includes(field) || CONTROL_FIELDS.includes(field))
      types.getOrInsert(name, "optionalNumber");
  }
  return { ...plan, fields };
}

/** Returns the column of times: the default one by name or position, unless the first row shows that another holds them. */
function inferTimeColumn({ names, hasNames, firstRow = [] }: TableHeader, source: string): string | undefined {
  const defaultName = hasNames ? guessTimeColumn(names, source) : names[0];
  const cell = firstRow[names.indexOf(defaultName!)];
  const dateNames = names.filter((_, index) => isDateCell(firstRow[index]));
  const epochNames = names.filter((_, index) => isEpochCell(firstRow[index]));
  const millisecondsName = epochNames.find((name) => Number(firstRow[names.indexOf(name)]) > 1e12);
  if (defaultName === undefined) return dateNames[0] ?? millisecondsName ?? epochNames[0];
  if (isDateCell(cell) || (cell ?? "") === "") return defaultName;
  // A list of trades starts with an id, which may resemble a time in seconds. In a bar, a large integer may be a volume.
  const isTradeId = /^(true|false)$/i.test(formatCell(firstRow.at(-1))) && Number(cell) % 60 > 0 && Number(cell) < 1e11;
  if (!isEpochCell(cell)) {
    const isPlaceholder = hasNames ? hasKey(defaultName, INDEX_KEYS) : isTradeId || !(Number(cell) > 1e8);
    return (
      dateNames[0] ??
      (isPlaceholder ? (millisecondsName ?? (hasNames ? epochNames[0] : defaultName)) : defaultName) ??
      defaultName
    );
  }
  if (!hasNames) return (isTradeId && millisecondsName) || defaultName;
  // Upbit's timestamp is that of the bar's last trade.
  return (
    (Number(cell) % 1000 > 0 && Number(cell) > 1e12 && dateNames.find((name) => /utc$/i.test(name))) || defaultName
  );
}

/** `unused` is a date column that is redundant because `time` holds whole timestamps. */
function chooseTimeColumns(header: TableHeader, source: string, explicitTime?: string) {
  const { names, firstRow } = header;
  const getCell = (name: string) => firstRow?.[names.indexOf(name)];
  const time = explicitTime ?? inferTimeColumn(header, source);
  if (time === undefined) throw createMissingColumnError({ source, names }, "time");

  const others = names.filter((name) => name !== time);
  const clock = /date$|^day$/.test(getColumnKey(time)) ? findByKeys(others, "time", source) : undefined;
  if (clock === undefined) {
    const isClock = (name: string) => /^\d\d?:\d\d/.test(formatCell(getCell(name)));
    return {
      time,
      clock: /:/.test(formatCell(getCell(time))) || Number(getCell(time)) > 1e9 ? undefined : others.find(isClock),
    };
  }
  // Beside a date, "time" is the time of day or the whole timestamp. If its cell is unknown, it is the latter.
  const isTimeOfDay =
    getCell(clock) === undefined ? explicitTime !== undefined : !Number.isNaN(parseClockCell(getCell(clock)));
  if (isTimeOfDay) return { time, clock };
  return explicitTime === undefined ? { time: clock, unused: time } : { time, unused: clock };
}

/** Maps field names to columns: a standard name for each role, and its own name for any other column in `names`. */
export function nameFields(names: readonly string[], close: string, source: string): Map<string, string> {
  const fields = new Map([["close", close]]);
  // A duplicate or undecodable name cannot identify a field.
  const counts = Map.groupBy(names, (name) => name);
  let remaining = names.filter((name) => counts.get(name)!.length === 1 && !name.includes("\uFFFD"));
  const assignField = (field: string, name?: string) => {
    if (name === undefined || fields.has(field)) return;
    fields.set(field, name);
    remaining = remaining.filter((other) => other !== name);
  };
  if (hasKey(close, ADJUSTED_CLOSE_KEYS)) assignField("unadjusted_close", findByKeys(remaining, CLOSE_KEYS, source));
  const isKline = remaining.some((name) => hasKey(name, KLINE_KEYS.taker_buy_volume));
  for (const [field, keys] of Object.entries({ ...ROLE_KEYS, ...(isKline && KLINE_KEYS) })) {
    for (const key of keys.split(" "))
      assignField(field, remaining.find((name) => name === key) ?? remaining.find((name) => hasKey(name, key)));
  }
  assignField(
    "volume",
    remaining.find((name) => getColumnKey(name).startsWith("volume")),
  );
  for (const name of remaining) {
    const isMetadata =
      isTimeName(name) ||
      hasKey(name, `ignore ${INDEX_KEYS}`) ||
      /^time(close|high|low)$|(close|end)time$/.test(getColumnKey(name));
    if (!isMetadata) fields.getOrInsert(name, name);
  }
  return fields;
}
