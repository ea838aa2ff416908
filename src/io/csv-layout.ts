// Infers a CSV file's delimiter, title lines and header from its first lines.
import Papa from "papaparse";
import { getDefaultColumnName, type Header } from "./chunk.js";
import { isMissing, isNumber } from "./numbers.js";
import { parseStackedHeader } from "./stacked.js";

export interface CsvLayout extends Header {
  readonly delimiter: string;
  /** The number of characters before the first row of data. */
  readonly dataOffset: number;
  readonly titleCount: number;
  /** The header's cells, untrimmed. */
  readonly headerRow?: CsvRow;
}

type CsvRow = readonly string[];

/** In order of preference, since a file with decimal commas also splits evenly at its commas. */
const DELIMITERS = ["\t", ";", "|", ","];
const SAMPLE_ROW_COUNT = 60;

export const isEmptyCell = (cell: string) => cell.trim() === "" || cell === "\x1a";
const countFilledCells = (row: CsvRow) => row.filter((cell) => !isEmptyCell(cell)).length;
/** Whether `cell` is a number, a date or a time. */
const isValue = (cell: string) => !isEmptyCell(cell) && (isNumber(cell) || /^\s*\d+[-/.:]\w+[-/.:]\d/.test(cell));

export function inferLayout(text: string): CsvLayout | undefined {
  const candidates = DELIMITERS.map((candidate) => scoreDelimiter(text, candidate));
  const { delimiter, rows } = candidates.reduce((best, next) => (next.score > best.score ? next : best));
  const maxFilled = Math.max(0, ...rows.map(countFilledCells));
  if (!maxFilled) return undefined;
  const isWide = (row: CsvRow) => countFilledCells(row) > maxFilled / 2;

  // Titles are narrower than the table. The header is the fullest row without values above the first full row of data.
  const dataIndex = rows.findIndex((row) => countFilledCells(row) === maxFilled && row.some(isValue));
  const [header] = (dataIndex < 0 ? rows : rows.slice(0, dataIndex))
    .filter((row) => (isWide(row) || countFilledCells(row) === Math.max(1, maxFilled - 1)) && !row.some(isValue))
    .sort((a, b) => countFilledCells(b) - countFilledCells(a));
  const start = header ? rows.indexOf(header) : rows.findIndex(isWide);
  const [first, ...rest] = rows.slice(start).filter(countFilledCells);
  const hasNames = Boolean(header) || isHeaderWithValues(first, rest);

  const stacked = hasNames ? parseStackedHeader([first, ...rest]) : undefined;
  const extraHeaderRows = rest.splice(0, (stacked?.rows ?? 1) - 1);
  const skipCount = start + Number(hasNames) + extraHeaderRows.length;
  const width = Math.max(1, ...[first, ...rest].map((row) => row.findLastIndex((cell) => !isEmptyCell(cell)) + 1));
  return {
    delimiter,
    hasNames,
    names: (stacked?.names ?? first)
      .slice(0, width)
      .map((cell, k) => (hasNames && cell.trim()) || getDefaultColumnName(k)),
    asset: stacked?.asset,
    firstRow: hasNames ? rest[0] : first,
    headerRow: hasNames ? first : undefined,
    dataOffset: skipCount ? parseRows(text, delimiter, skipCount).meta.cursor : 0,
    titleCount: rows.slice(0, start).filter(countFilledCells).length,
  };
}

/** Parses the first `maxRowCount` rows, or all if it is 0. A last row that ends inside quotes is not consumed. */
export function parseRows(text: string, delimiter: string, maxRowCount = 0): Papa.ParseResult<string[]> {
  return new Papa.Parser({ delimiter, newline: "\n", fastMode: false, preview: maxRowCount }).parse(text, 0, true);
}

/** The score is the number of rows that `delimiter` splits into the most frequent number of cells. */
function scoreDelimiter(text: string, delimiter: string) {
  if (delimiter !== "," && !text.includes(delimiter)) return { delimiter, rows: [], score: -1 };
  const rows = parseRows(text, delimiter, SAMPLE_ROW_COUNT).data;
  const rowCounts = new Map<number, number>();
  for (const { length } of rows) if (length > 1) rowCounts.set(length, (rowCounts.get(length) ?? 0) + 1);
  return { delimiter, rows, score: Math.max(0, ...rowCounts.values()) };
}

/** Detects a header such as `date,7203,6758`, by a word or an empty first cell above a column of values. */
function isHeaderWithValues(first: CsvRow, rest: readonly CsvRow[]): boolean {
  if (!rest.length) return false;
  if (first.length > 1 && isEmptyCell(first[0]) && rest.every((row) => !isEmptyCell(row[0]))) return true;
  return first.some((cell, k) => !isMissing(cell) && !isValue(cell) && isValue(rest[0][k] ?? ""));
}
