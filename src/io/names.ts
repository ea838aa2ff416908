// Infers a file's kind, asset, interval and partition keys from its path.
import { MONTH, parseInterval } from "../data/interval.js";

const EXTENSIONS = /(\.(csv|tsv|txt|json|jsonl|ndjson|arrows?|feather|ipc|parquet|pq|gz|zip))+$/i;
const IGNORED_FILE = /\.(checksum|md5|sha256|crc)$|^(\._|~\$|readme\b|licen[cs]e\b|leverage_tiers_)/i;
const MARKET_FILE_KINDS = [
  ["funding", /-\d+[a-z]-funding_rate$/i],
  ["trades", /_\w+-trades$|-(agg)?trades-20\d\d/i],
  ["other", /-\d+[a-z]-(mark|index|premiumIndex|open_interest)$|-(fundingRate|book[a-z]+|metrics)-20\d\d/i],
] as const;
const EXCHANGE =
  /^(binance(us)?|bitfinex|bitstamp|bittrex|bybit|coinbase|deribit|gemini|kraken|kucoin|okx|poloniex)[_-](?=.)/i;

/** An interval, a date or a data kind after a separator. The asset's name ends at the first match. */
const SUFFIXES =
  /[-_ .](\d+(?:[smhdwHDW]|min|[Mm]o|M)|[MHDW]\d\d?|[Mm]inute|[Hh]our(?:ly)?|[Dd]ay|[Dd]aily|[Ww]eekly|[Mm]onthly|d|(?:19|20)\d\d(?:\d\d)*|\d\d?[-_]\d\d?[-_](?:19|20)\d\d|max$|ticks|(?:aggT|t)rades|candlesticks)(?=$|[-_ .])/g;
/** Spark and pyarrow name their files with a UUID, in which a group such as 472d is not an interval. */
const UUID = /[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}/i;
/** The National Stock Exchange of India adds the series, which is EQ for ordinary shares. */
const NSE_QUOTE = /^Quote-Equity-(.+?)(?:-EQ)?(?=-\d\d-\d\d-\d{4})/;
/** Binance's dated futures, such as BTCUSD_201225: the expiry is part of the name. */
const CONTRACT = /^\w+_\d{6}(?=-\d+[a-z]+-20\d\d-\d\d)/;
/** Interval spellings that are specific to Binance, freqtrade, CryptoDataDownload and MetaTrader. */
const VENDOR_INTERVALS = [
  [/-1[Mm]o($|-)|_Monthly_\d{12}/, "1mo"],
  [/_Weekly_\d{12}/, "1w"],
  [/^\w+_[A-Z\d]+_(d|day)$|_Daily_\d{12}/, "1d"],
  [/^\w+_[A-Z\d]{4,}_minute$/, "1m"],
] as const;
/** Some of TradingView's feeds have names of several words, such as FX_IDC and CME_MINI_DL. */
const TRADING_VIEW = /^(?:[^_,]+_(?:(?:IDC|MINI|DLY?)_)*)?([^,]+), (\d+)([SDWM]?)/;

export function getBaseName(path: string): string {
  return path.slice(Math.max(path.lastIndexOf("/"), path.lastIndexOf("\\")) + 1);
}

export function isDataName(path: string): boolean {
  return EXTENSIONS.test(path) && !getBaseName(path).startsWith(".");
}

export function isIgnoredFile(path: string): boolean {
  return IGNORED_FILE.test(getBaseName(path));
}

/** Identifies the files that exchanges and bots keep beside the bars. "other" includes mark prices and open interest. */
export function classifyMarketFile(path: string): "funding" | "trades" | "other" | undefined {
  const stem = getBaseName(path).replace(EXTENSIONS, "");
  return MARKET_FILE_KINDS.find(([, pattern]) => pattern.test(stem))?.[0];
}

/** Returns the asset in a file's name, and its interval or NaN. If `isKraken`, a trailing number is in minutes. */
export function parseFileName(path: string, isKraken = false): { asset: string; interval: number } {
  const stem = getBaseName(path)
    .replace(EXTENSIONS, "")
    .replace(/ \(\d+\)$/, "");
  if (UUID.test(stem)) return { asset: stem, interval: NaN };
  const tradingView = TRADING_VIEW.exec(stem);
  if (tradingView) {
    const [, asset, count, unit] = tradingView;
    if (unit === "M") return { asset, interval: +count * MONTH };
    return { asset, interval: parseInterval(count + (unit.toLowerCase() || "m")) };
  }
  const minutes = isKraken && /^(.+)_(1|5|15|30|60|240|720|1440)$/.exec(stem);
  if (minutes) return { asset: minutes[1], interval: parseInterval(`${minutes[2]}m`) };

  const name = stem.replace(EXCHANGE, "").replace(NSE_QUOTE, "$1");
  const suffixes = [...name.matchAll(SUFFIXES)].filter(({ index }) => index > 0);
  const intervals = suffixes.map(([, suffix]) =>
    suffix
      .replace(/^([MHDW])(\d+)$/, (_, unit: string, count: string) => count + unit.toLowerCase())
      .replace(/min$/, "m"),
  );
  const vendorInterval = VENDOR_INTERVALS.find(([pattern]) => pattern.test(stem))?.[1] ?? "";
  return {
    asset: CONTRACT.exec(name)?.[0] ?? (name.slice(0, suffixes[0]?.index) || getBaseName(path)),
    interval: [...intervals, vendorInterval].map(parseInterval).find(Boolean) ?? NaN,
  };
}

/** Returns the Hive partition keys of `path`: its `key=value` directories. */
export function parsePartitions(path: string): Map<string, string> {
  const directories = path.split(/[/\\]/).slice(0, -1);
  const pairs = directories.map((directory) => /^([^=]+)=(.*)$/.exec(directory)).filter((pair) => pair !== null);
  // Unlike decodeURIComponent, this leaves a lone % as it is.
  const decodeValue = (text: string) =>
    text.replace(/(%[0-9a-f]{2})+/gi, (run) => new URLSearchParams(`v=${run}`).get("v")!);
  return new Map(
    pairs.map(([, key, value]) => [key, value === "__HIVE_DEFAULT_PARTITION__" ? "" : decodeValue(value)]),
  );
}

const CLUSTER_HEADERS =
  /^((sample_id,target,cluster,day|cluster,date,target),rule,coverage|cluster,asset,id,component,week,name)$/;
const RESULT_HEADERS =
  /^(time,asset,prediction(,target)?|row,probability,action(,date,weight,return)?|stock_id,time_id,prediction(,target)?(,available_at)?)$/;

/** Returns whether a file's first and last bytes are those of a model or of forecasts that quantwasm wrote. */
export function isOwnOutput(head: string, tail: string): boolean {
  if (/^\s*\{\s*"format":\s*"quantwasm"/.test(head)) return true;
  // An Arrow file names its writer and its columns in its footer.
  if (head.startsWith("ARROW1")) {
    return tail.includes("quantwasm") && /prediction|probability|coverage|component/.test(tail);
  }
  const line = head.replace(/^\[\n/, "").split("\n", 1)[0];
  const names = line.startsWith("{") ? [...line.matchAll(/[{,]"(\w+)":/g)].map((key) => key[1]) : line.split("\t");
  return [RESULT_HEADERS, CLUSTER_HEADERS].some((headers) => headers.test(names.join(",")));
}
