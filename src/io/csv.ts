import { QuantwasmError } from "../core/errors.js";
import { createRowLocator, pluralize } from "../core/format.js";
import { INPUT_LIMITS } from "../core/limits.js";
import type { ColumnSelector, RawChunk } from "./chunk.js";
import { type CsvLayout, inferLayout, isEmptyCell, parseRows } from "./csv-layout.js";
import type { Notes } from "./notes.js";
import { CHUNK_CHARACTERS, countLines, groupLines } from "./text.js";

/** A wide file has longer chunks, so that the overhead for each column of a chunk is spread over enough rows. */
const CHARACTERS_PER_COLUMN = 2 ** 11;
const MAX_CHUNK_CHARACTERS = 2 ** 22;
const DASH = 45;
const INVALID_QUOTE = "a quotation mark is misplaced or is never closed";

export async function* readCsv(
  texts: AsyncIterable<string>,
  file: string,
  select: ColumnSelector,
  notes: Notes,
): AsyncGenerator<RawChunk> {
  let layout: CsvLayout | undefined;
  let selected: readonly number[] | undefined = [];
  let line = 1;
  let incompleteRow = "";
  const getChunkLength = () =>
    Math.min(MAX_CHUNK_CHARACTERS, Math.max(CHUNK_CHARACTERS, CHARACTERS_PER_COLUMN * selected!.length));
  const createLineError = (problem: string) =>
    new QuantwasmError("CORRUPT_DATA", `${file}, line ${line}: ${problem}.`, { location: `${file}, line ${line}` });

  for await (const lines of groupLines(texts, file, getChunkLength)) {
    let text = incompleteRow + lines;
    if (!layout) {
      const blankLines = /^[\s,;]*\n/.exec(text)?.[0] ?? "";
      line += countLines(blankLines);
      text = text.slice(blankLines.length);
      layout = inferLayout(text);
      if (!layout && text.includes('"')) throw createLineError(INVALID_QUOTE);
      if (!layout) continue;
      selected = select(layout);
      if (!selected) return;
      notes.skipLines("title line", layout.titleCount);
      line += countLines(text.slice(0, layout.dataOffset));
      text = text.slice(layout.dataOffset);
    }
    const { delimiter, headerRow, names } = layout;
    const { data, errors, meta } = parseRows(text, delimiter);
    const hasMultilineCells = text.includes('"') && data.length !== countLines(text);
    const firstLine = line;
    const rows: string[][] = [];
    const offsets: number[] = [];
    for (let index = 0; index < (errors[0]?.row ?? data.length); index++) {
      const row = data[index];
      if (isEmptyRow(row)) notes.skipLines("empty row", 1);
      else if (headerRow && isRepeatedHeader(row, headerRow)) notes.skipLines("repeated header", 1);
      else if (row.length === names.length || (row.length > names.length && isEmptyRow(row.slice(names.length)))) {
        rows.push(row);
        offsets.push(line - firstLine);
      } else {
        const expected = pluralize(names.length, "column");
        throw createLineError(`the row has ${pluralize(row.length, "cell")}, but the table has ${expected}`);
      }
      line += 1 + (hasMultilineCells ? countLines(row.join("")) : 0);
    }
    if (errors.length) throw createLineError(INVALID_QUOTE);
    const columns = selected.map((k) => rows.map((row) => row[k]));
    const locateRow = createRowLocator(
      `${file}, line`,
      firstLine,
      line - firstLine > rows.length ? offsets : undefined,
    );
    yield { rowCount: rows.length, columns, locateRow, csv: { rows, delimiter } };
    incompleteRow = text.slice(meta.cursor);
    if (incompleteRow.length > INPUT_LIMITS.lineCharacters) break;
  }
  if (incompleteRow) throw createLineError(INVALID_QUOTE);
  if (!layout) throw new QuantwasmError("INSUFFICIENT_DATA", `${file} is empty.`, { location: file });
}

/** Whether every cell is blank or only dashes. The test of the first character excludes nearly every row quickly. */
function isEmptyRow(row: readonly string[]): boolean {
  return !(row[0].charCodeAt(0) > DASH) && row.every((cell) => isEmptyCell(cell) || /^-+$/.test(cell));
}

/** Concatenated files repeat their header, sometimes after a byte-order mark, which `trim` removes. */
function isRepeatedHeader(row: readonly string[], header: readonly string[]): boolean {
  const last = row.length - 1;
  return row[last] === header[last] && row.every((cell, k) => cell.trim() === header[k].trim());
}
