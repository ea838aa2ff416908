// Dates that are not ISO 8601, parsed by Luxon once for each distinct day.
import { DateTime } from "luxon";
import { DAY, parseTimeOfDay } from "../data/time.js";

export type DateOrder = "dmy" | "mdy";

const NUMERIC_FORMATS = { dmy: ["d M yyyy", "d M yy"], mdy: ["M d yyyy", "M d yy"] };
const UNAMBIGUOUS_FORMATS = ["yyyy M d", "yyyyMMdd", "yyyy MMM d"].concat(
  ["d MMM", "d MMMM", "MMM d", "MMMM d"].flatMap((prefix) => [`${prefix} yyyy`, `${prefix} yy`]),
);
const WEEKDAY = /^(mon|tue|wed|thu|fri|sat|sun)[a-z]*,? /i;
const DATE_AND_TIME_OF_DAY = /^(.+?)(?:[ T]+(\d\d?:\d\d.*|\d{6}Z?))?$/;
/** CryptoDataDownload's older hourly files write 2020-08-10 09-PM. */
const HOUR_WITHOUT_MINUTES = / (\d\d?)[- ]?([AP]M)$/;
const MAX_DATE_LENGTH = 64;

/** Returns a parser for each date order. A parser returns milliseconds since 1970 UTC, or NaN for invalid text. */
export const createDateParsers = () => ({ dmy: createDateParser("dmy"), mdy: createDateParser("mdy") });

function createDateParser(order: DateOrder): (text: string) => number {
  const midnights = new Map<string, number>();
  return (text) => {
    if (text.length > MAX_DATE_LENGTH) return NaN;
    const [, date = "", timeOfDay] = DATE_AND_TIME_OF_DAY.exec(text.replace(HOUR_WITHOUT_MINUTES, " $1:00 $2")) ?? [];
    const midnight = midnights.getOrInsertComputed(date, () => parseDate(date, order));
    return midnight + (timeOfDay ? parseTimeOfDay(timeOfDay.replace(/^(\d\d)(\d\d)(\d\d)/, "$1:$2:$3")) : 0);
  };
}

function parseDate(date: string, order: DateOrder): number {
  const words = date
    .replace(WEEKDAY, "")
    .replace(/[-/.,\s]+/g, " ")
    .trim();
  // A date with dots has its day first in every locale.
  const formats = /^\d\d? \d/.test(words) ? NUMERIC_FORMATS[date.includes(".") ? "dmy" : order] : UNAMBIGUOUS_FORMATS;
  for (const format of formats) {
    if (format.endsWith("yyyy") !== / \d{4}$/.test(words)) continue;
    const parsed = DateTime.fromFormat(words, format, { zone: "utc", locale: "en-US" });
    if (!parsed.isValid) continue;
    // A two-digit year is never in the future. One day is allowed for time zones east of UTC.
    const isFuture = format.endsWith(" yy") && parsed.toMillis() > Date.now() + DAY;
    return (isFuture ? parsed.minus({ years: 100 }) : parsed).toMillis();
  }
  return NaN;
}
