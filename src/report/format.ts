// Numbers and times as a report prints them.
import { DAY } from "../data/time.js";
import type { Estimate } from "../metrics/interval.js";
import type { Status } from "./model.js";

export type NumberFormatter = (value: number) => string;

export const BASIS_POINTS = 10_000;
export const BASIS_POINT_DEFINITION = "One bp, a basis point, is 0.01%.";

function createFormatter(options: Intl.NumberFormatOptions): NumberFormatter {
  const formatter = new Intl.NumberFormat("en-US", { ...options, signDisplay: "negative" });
  return (value) => (Number.isFinite(value) ? formatter.format(value).replace("-", "−") : "n/a");
}

export function createFixedFormatter(digits: number): NumberFormatter {
  return createFormatter({ minimumFractionDigits: digits, maximumFractionDigits: digits });
}

export function createSignificantFormatter(digits: number): NumberFormatter {
  return createFormatter({ maximumSignificantDigits: digits });
}

export function formatPercent(fraction: number, digits = 1): string {
  return createFormatter({ style: "percent", minimumFractionDigits: digits, maximumFractionDigits: digits })(fraction);
}

/** Formats a percentage that may be very small, such as a fee, to `digits` significant digits. */
export function formatRate(fraction: number, digits = 3): string {
  return createFormatter({ style: "percent", maximumSignificantDigits: digits })(fraction);
}

export function formatBasisPoints(fraction: number): string {
  return Number.isFinite(fraction) ? `${createSignificantFormatter(3)(BASIS_POINTS * fraction)}\u00a0bp` : "n/a";
}

export function formatConfidenceInterval({ low, high }: Omit<Estimate, "value">, format: NumberFormatter): string {
  return Number.isNaN(low + high)
    ? "too little data for an interval"
    : `95% interval ${format(low).replace(/\u00a0bp$/, "")} to ${format(high)}`;
}

/** A date in UTC, with the minute unless it is midnight. */
export function formatTimestamp(time: number): string {
  const [date, timeOfDay] = new Date(time).toISOString().split("T");
  return time % DAY ? `${date} ${timeOfDay.slice(0, 5)}` : date;
}

export function formatTimeRange(first: number, last: number): string {
  return `from ${formatTimestamp(first)} to ${formatTimestamp(last)} UTC`;
}

/** Classifies a gain by whether its interval excludes zero. */
export function getStatus({ low, high }: Estimate): Status {
  return low > 0 ? "good" : high < 0 ? "bad" : "unclear";
}
