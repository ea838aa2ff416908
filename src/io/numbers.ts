// Parsing of plain and locale-formatted numbers.

export type DecimalMark = "." | ",";

const MISSING = /^(|-|nan?|nat|n\/a|#n\/a|null|none|<na>|\\n)$/i;
const CURRENCY = /^([-+]?)\p{Sc}\s?|\s?\p{Sc}$/u;
const FULLWIDTH = /[\uFF01-\uFF5E]+/g;
const NUMBER_PATTERNS = {
  ".": /^[-+]?((\d+|[1-9]\d{0,2}((,\d\d)*,\d{3}|([,'’\s]\d{3})+))(\.\d*)?|\.\d+)(e[-+]?\d+)?$/i,
  ",": /^[-+]?((\d+|[1-9]\d{0,2}([.'’\s]\d{3})+)(,\d*)?|,\d+)(e[-+]?\d+)?$/i,
};
const MAX_NUMBER_LENGTH = 400;

export function isMissing(cell: string): boolean {
  return MISSING.test(cell.trim());
}

const ZERO = 48;
const NINE = 57;
const MINUS = 45;
const MAX_EXACT_DIGITS = 15;
/** V8 keeps a longer slice as a view of its text, whose characters are slow to read one by one. */
const MAX_FLAT_STRING_LENGTH = 12;
const POWERS_OF_TEN = /* @__PURE__ */ Float64Array.from({ length: MAX_EXACT_DIGITS + 1 }, (_, k) => Number(`1e${k}`));

/**
 * Parses a number without grouping or symbols, and returns NaN for any other `cell`. This is Clinger's fast path: up to
 * 15 digits and a power of ten are both exact, so one division rounds correctly.
 */
export function parsePlainNumber(cell: string, decimal: DecimalMark | undefined): number {
  if (cell.length > MAX_FLAT_STRING_LENGTH && decimal === ".") return parseWithBuiltin(cell);
  const start = cell.charCodeAt(0) === MINUS ? 1 : 0;
  const mark = decimal ? decimal.charCodeAt(0) : -1;
  let digits = 0;
  let pointIndex = -1;
  let index = start;
  for (const end = cell.length - start > MAX_EXACT_DIGITS ? start : cell.length; index < end; index++) {
    const code = cell.charCodeAt(index);
    if (code >= ZERO && code <= NINE) digits = 10 * digits + (code - ZERO);
    else if (code === mark && pointIndex < 0 && index > start) pointIndex = index;
    else break;
  }
  if (index === cell.length && index > start) {
    const magnitude = pointIndex < 0 ? digits : digits / POWERS_OF_TEN[index - 1 - pointIndex];
    return start ? -magnitude : magnitude;
  }
  return decimal === "." ? parseWithBuiltin(cell) : NaN;
}

/** Excludes what `Number` accepts but a file does not mean: a blank as 0, and prefixes such as 0x. */
const parseWithBuiltin = (cell: string) => (cell.charCodeAt(1) > NINE ? NaN : +cell || NaN);

/** Parses a formatted number with the decimal mark `decimal`. Returns undefined if `cell` is not one. */
export function parseNumber(cell: string, decimal: DecimalMark): number | undefined {
  if (cell.length > MAX_NUMBER_LENGTH) return undefined;
  let text = cell
    .trim()
    .replace("−", "-")
    .replace(FULLWIDTH, (characters) => characters.normalize("NFKC"));
  text = text.replace(/^\((.+)\)$/, "-$1").replace(/^([\d.,]+)-$/, "-$1");
  text = text.replace(CURRENCY, "$1");
  const isPercent = text.endsWith("%");
  if (isPercent) text = text.slice(0, -1).trimEnd();
  if (!NUMBER_PATTERNS[decimal].test(text)) {
    if (/^[-+]?inf(inity)?$/i.test(text)) return text.startsWith("-") ? -Infinity : Infinity;
    return /^(true|false)$/i.test(text) ? Number(text.length === 4) : undefined;
  }
  const plain = text.replace(decimal === "." ? /[,'’\s]/g : /[.'’\s]/g, "").replace(",", ".");
  if (!isPercent) return Number(plain);
  // Moving the exponent rounds once, as reading 0.0123 does; dividing 1.23 by 100 would round twice.
  const [digits, exponent = 0] = plain.split(/e/i);
  return Number(`${digits}e${Number(exponent) - 2}`);
}

export function isNumber(cell: string): boolean {
  return (parseNumber(cell, ".") ?? parseNumber(cell, ",")) !== undefined;
}

/** Returns `integer` / 10^`scale`, rounded once. */
export function scaleDecimal(integer: bigint | number, scale: number): number {
  return Number(`${integer}e${-scale}`);
}

const SUFFICIENT_VOTES = 200;
const DOTTED_DATE = /^\s*\d\d?\.\d\d?\.\d\d/;

/** Returns the decimal mark that most cells of a CSV file's `rows` require, or undefined if they allow both. */
export function inferDecimalMark(rows: readonly (readonly string[])[], delimiter: string): DecimalMark | undefined {
  const votes = { ".": 0, ",": 0 };
  const ambiguousMarks = new Set<string>();
  let hasDottedDates = false;
  for (const row of rows) {
    for (const cell of row) {
      if (!cell.includes(".") && !cell.includes(",")) continue;
      const isValidWithPoint = parseNumber(cell, ".") !== undefined;
      const isValidWithComma = parseNumber(cell, ",") !== undefined;
      if (isValidWithPoint !== isValidWithComma) votes[isValidWithPoint ? "." : ","]++;
      else if (isValidWithPoint) ambiguousMarks.add(cell.includes(".") ? "." : ",");
      else hasDottedDates ||= DOTTED_DATE.test(cell);
    }
    if (votes["."] + votes[","] >= SUFFICIENT_VOTES) break;
  }
  if (votes["."] + votes[","]) return votes[","] > votes["."] ? "," : ".";
  // 1.234 may be grouped only in a file with semicolons. 1,234 is not grouped in a locale that writes 14.03.2025.
  if (delimiter !== ";") return ambiguousMarks.has(".") ? "." : undefined;
  return hasDottedDates && ambiguousMarks.has(",") ? "," : undefined;
}
