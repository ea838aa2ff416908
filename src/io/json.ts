// JSON arrays and JSON Lines, read in chunks of rows, and JSON objects, read whole.
import { QuantwasmError } from "../core/errors.js";
import { createRowLocator, formatValue, type RowLocator } from "../core/format.js";
import { checkLimit, INPUT_LIMITS } from "../core/limits.js";
import { parseJson } from "../core/serialization.js";
import { type ColumnSelector, getDefaultColumnName, type RawChunk, type RawColumn } from "./chunk.js";
import { extractTable, getField, isObject, type JsonObject, type JsonTable } from "./json-tables.js";
import { checkExpansion } from "./source.js";
import { CHUNK_CHARACTERS, countOccurrences, groupLines } from "./text.js";
import { prependItem } from "./unpack.js";

interface JsonBatch extends JsonTable {
  readonly locateRow: RowLocator;
}

export async function* readJson(
  texts: AsyncGenerator<string>,
  file: string,
  select: ColumnSelector,
): AsyncGenerator<RawChunk> {
  let names: string[] | undefined;
  let selected: readonly number[] | undefined;
  let hasObjectRows = false;
  let storedCount = 0;
  let cellCount = 0;
  for await (const { rows, locateRow, asset, names: batchNames } of await readBatches(texts, file)) {
    if (!rows.length) continue;
    const rejectRow = (row: number, problem: string) => {
      throw new QuantwasmError("CORRUPT_DATA", `${locateRow(row)}: ${problem}`, { location: locateRow(row) });
    };
    if (!names) hasObjectRows = isObject(rows[0]);
    const invalidRow = rows.findIndex((row) => (hasObjectRows ? !isObject(row) : !Array.isArray(row)));
    if (invalidRow >= 0) {
      rejectRow(invalidRow, `rows must be all arrays or all objects, not ${formatValue(rows[invalidRow])}.`);
    }
    const keys = new Set<string>();
    for (const row of hasObjectRows ? (rows as JsonObject[]) : []) {
      for (const key in row) {
        keys.add(key);
        storedCount++;
      }
    }
    if (!names) {
      const storedNames = hasObjectRows ? [...keys] : batchNames;
      names = storedNames ?? (rows[0] as unknown[]).map((_, k) => getDefaultColumnName(k));
      const firstRow = hasObjectRows ? names.map((name) => getField(rows[0], name)) : (rows[0] as unknown[]);
      selected = select({ names, hasNames: Boolean(storedNames), firstRow, asset });
    }
    if (!selected) return;

    if (hasObjectRows) {
      for (const key of keys.difference(new Set(names))) {
        const row = rows.findIndex((fields) => Object.hasOwn(fields as JsonObject, key));
        rejectRow(row, `${formatValue(key)} is in none of the first rows. Give it there as null.`);
      }
      // An absent key takes no space in the file, but fills a cell.
      storedCount += rows.length;
      cellCount += rows.length * selected.length;
      checkExpansion(file, storedCount * Float64Array.BYTES_PER_ELEMENT, cellCount * Float64Array.BYTES_PER_ELEMENT);
    } else {
      const row = rows.findIndex((cells) => (cells as unknown[]).length !== names!.length);
      if (row >= 0) rejectRow(row, `the row has ${(rows[row] as unknown[]).length} values, expected ${names.length}.`);
    }
    const columns = selected.map((k) =>
      hasObjectRows ? rows.map((row) => getField(row, names![k])) : extractColumn(rows as unknown[][], k),
    );
    yield { rowCount: rows.length, columns, locateRow };
  }
}

function extractColumn(rows: readonly unknown[][], index: number): RawColumn {
  const numbers = new Float64Array(rows.length);
  for (let row = 0; row < rows.length; row++) {
    const cell = rows[row][index];
    if (typeof cell !== "number") return rows.map((cells) => cells[index]);
    numbers[row] = cell;
  }
  return numbers;
}

async function readBatches(texts: AsyncGenerator<string>, file: string): Promise<AsyncIterable<JsonBatch>> {
  const start: string = (await texts.next()).value ?? "";
  // Within one JSON value, a closing bracket is never followed directly by an opening one.
  const isLines = /[\]}] *[\r\n]\s*[[{]/.test(start) || (/\.(jsonl|ndjson)/i.test(file) && /^\s*\{.*"/.test(start));
  const readLayout = isLines ? readJsonLines : start.trimStart().startsWith("[") ? readJsonArray : readJsonObject;
  return readLayout(prependItem(start, texts), file);
}

async function* readJsonLines(texts: AsyncIterable<string>, file: string): AsyncGenerator<JsonBatch> {
  let firstLine = 1;
  for await (const text of groupLines(texts, file, () => CHUNK_CHARACTERS)) {
    const lines = text.split("\n");
    const offsets = lines.map((_, k) => k).filter((k) => lines[k].trim());
    const rows = offsets.map((k) => parsePythonJson(lines[k], `${file}, line ${firstLine + k},`));
    yield { rows, locateRow: createRowLocator(`${file}, line`, firstLine, offsets) };
    firstLine += lines.length - 1;
  }
}

/** Matches up to the next bracket outside a string. */
const NEXT_BRACKET = /[^"[\]{}]*(?:"[^"\\]*(?:\\.[^"\\]*)*"[^"[\]{}]*)*[[\]{}]/y;

/** Returns the end of the last row that another row follows in `text`, the start of an array, or 0 if there is none. */
function findLastRowBoundary(text: string): number {
  if (!text.includes('"') && !text.includes("{")) {
    // Without strings and objects, counting the brackets gives the depth, and is faster than matching them.
    const prefix = text.slice(0, text.lastIndexOf("["));
    if (countOccurrences(prefix, "[") - countOccurrences(prefix, "]") === 1) return prefix.lastIndexOf("]") + 1;
  }
  let depth = 0;
  let rowEnd = 0;
  let boundary = 0;
  for (NEXT_BRACKET.lastIndex = 0; NEXT_BRACKET.test(text);) {
    const bracket = text[NEXT_BRACKET.lastIndex - 1];
    if (bracket === "]" || bracket === "}") rowEnd = --depth === 1 ? NEXT_BRACKET.lastIndex : rowEnd;
    else if (++depth === 2) boundary = rowEnd;
  }
  return boundary;
}

/** Splits an array of any length between its rows, by the nesting depth, and parses each part as an array. */
async function* readJsonArray(texts: AsyncIterable<string>, file: string): AsyncGenerator<JsonBatch> {
  let pending = "";
  let firstRow = 1;
  const parseBatch = (text: string) => {
    const rows = parsePythonJson(text, file) as unknown[];
    return { rows, locateRow: createRowLocator(`${file}, row`, (firstRow += rows.length) - rows.length) };
  };
  for await (const text of texts) {
    pending += text;
    const splitIndex = findLastRowBoundary(pending);
    if (splitIndex) {
      yield parseBatch(`${pending.slice(0, splitIndex)}]`);
      pending = `[${pending.slice(splitIndex).replace(/^\s*,/, "")}`;
    }
    checkLimit(pending.length, INPUT_LIMITS.lineCharacters, `${file}, row ${firstRow},`, "characters");
  }
  yield parseBatch(pending);
}

async function* readJsonObject(texts: AsyncIterable<string>, file: string): AsyncGenerator<JsonBatch> {
  let content = "";
  for await (const text of texts) {
    content += text;
    checkLimit(content.length, INPUT_LIMITS.jsonCharacters, file, "characters in one JSON object");
  }
  const value = parsePythonJson(content, file);
  const table = isObject(value) ? extractTable(value, file) : { rows: [value] };
  yield { ...table, locateRow: createRowLocator(`${file}, row`, 1) };
}

/** Parses JSON with the bare NaN and Infinity that Python's json module writes. */
function parsePythonJson(text: string, name: string): unknown {
  if (!text.includes("NaN") && !text.includes("Infinity")) return parseJson(text, name);
  let isInString = false;
  const validText = text.replace(/\\.|"|NaN|Infinity/g, (token) => {
    if (token === '"') isInString = !isInString;
    return isInString || !/^[NI]/.test(token) ? token : token === "NaN" ? "null" : "1e999";
  });
  return parseJson(validText, name);
}
