// Reads one file of any format as chunks of typed columns. A format's library is loaded on first use.
import * as v from "valibot";
import { QuantwasmError } from "../core/errors.js";
import { formatValue, type RowLocator } from "../core/format.js";
import { checkLimit, INPUT_LIMITS } from "../core/limits.js";
import { TIME_UNITS } from "../data/time.js";
import { CellParser, type CellOptions, type ColumnType, type ColumnValues, type ParsedColumns } from "./cells.js";
import type { ColumnSelector, Header, RawChunk } from "./chunk.js";
import { parsePartitions } from "./names.js";
import type { Notes } from "./notes.js";
import { type Source, wrapDecodeErrors } from "./source.js";
import { decodeText, resolveEncoding } from "./text.js";
import type { DataFile } from "./unpack.js";

export interface FormatOptions extends CellOptions {
  /** The encoding of text without a byte-order mark. Default "utf-8". */
  encoding?: string;
}

/** Returns the type of each column to read, by name, or undefined to skip the file. */
export type ColumnChooser = (header: Header) => ReadonlyMap<string, ColumnType> | undefined;

export interface Chunk extends ParsedColumns {
  readonly rowCount: number;
  readonly locateRow: RowLocator;
  /** The row count of the whole file, extrapolated from the part that has been read. */
  readonly estimatedRowCount: number;
  /** The row count of all the files, extrapolated likewise. */
  readonly estimatedTotalRowCount: number;
  /** The number of rows to allocate for the whole file. */
  readonly capacityHint: number;
}

/** The rows to read before the row count of a file, and of all the files, is extrapolated. */
const MIN_FILE_SAMPLE_ROWS = 100_000;
const MIN_INPUT_SAMPLE_ROWS = 2_000_000;

/** The signatures of files that are not tables, and their descriptions. */
const NON_TABLE_SIGNATURES = [
  [/^(\x89PNG|\xff\xd8\xff|GIF8[79]a|RIFF[^]{4}WEBP|\s*<svg)/, "an image, not data"],
  [/^%PDF-/, "a PDF document, not data"],
  [/^(\xef\xbb\xbf)?\s*<(!doctype|html|\?xml)/i, "a web page, not data. Its download may have failed"],
] as const;

export function getFormatOptionEntries() {
  return {
    decimal: v.optional(v.picklist([".", ","])),
    dateOrder: v.optional(v.picklist(["dmy", "mdy"])),
    timeUnit: v.optional(v.picklist(TIME_UNITS)),
    encoding: v.optional(v.custom<string>(isEncoding, "an encoding such as utf-8, utf-16le or windows-1252")),
  };
}

function isEncoding(label: unknown): boolean {
  try {
    return Boolean(new TextDecoder(label as string));
  } catch {
    return false;
  }
}

/** With `options.isStreamed`, the caller does not keep the rows, so the limit on rows applies to each file alone. */
export async function* readFile(
  file: DataFile,
  chooseColumns: ColumnChooser,
  options: FormatOptions & { isStreamed?: boolean },
  notes: Notes,
): AsyncGenerator<Chunk> {
  const { name: location, progress } = file;
  // Columns with one value in every row: partition keys, and optional columns of an unsupported type.
  const constants = new Map<string, string>();
  let parser!: CellParser;
  let constantParser!: CellParser;
  const selectColumns: ColumnSelector = (header) => {
    checkLimit(header.names.length, INPUT_LIMITS.columns, location, "columns");
    const partitions = [...parsePartitions(location)].filter(([key]) => !header.names.includes(key));
    const types = chooseColumns({ ...header, names: [...header.names, ...partitions.map(([key]) => key)] });
    if (!types) return undefined;
    for (const [key, value] of partitions) if (types.has(key)) constants.set(key, value);
    const selected = selectStoredColumns(header, types, location);
    const names = selected.map((k) => header.names[k]);
    for (const name of new Set(header.names).intersection(types).difference(new Set(names))) constants.set(name, "");
    parser = new CellParser(names, types, options);
    constantParser = new CellParser([...constants.keys()], types, { ...options, decimal: "." });
    return selected;
  };

  let fileRowCount = 0;
  const parseChunk = async (raw: RawChunk, isFinal: boolean): Promise<Chunk> => {
    const { rowCount, locateRow } = raw;
    const { columns, errors } = await parser.parseChunk(raw, isFinal);
    const constantRow = { rowCount: 1, columns: [...constants.values()].map((value) => [value]), locateRow };
    constantParser.inferFormats(constantRow);
    for (const [name, [value]] of (await constantParser.parseChunk(constantRow, true)).columns) {
      columns.set(name, repeatValue(value, rowCount));
    }
    fileRowCount += rowCount;
    progress.rowCount += rowCount;
    const estimatedRowCount = fileRowCount / (fileRowCount < MIN_FILE_SAMPLE_ROWS ? 1 : progress.fileFraction);
    checkLimit(estimatedRowCount, INPUT_LIMITS.rows, `At the rate of its first rows, ${location}`, "rows");
    const isSampled = progress.rowCount >= MIN_INPUT_SAMPLE_ROWS && !options.isStreamed;
    const estimatedTotalRowCount = isSampled ? progress.rowCount / progress.inputFraction : 0;
    checkLimit(estimatedTotalRowCount, INPUT_LIMITS.rows, "At the rate of its first files, the input", "rows");
    const capacityHint = raw.capacityHint ?? Math.ceil((1.5 * fileRowCount) / progress.fileFraction);
    return { rowCount, locateRow, columns, errors, estimatedRowCount, estimatedTotalRowCount, capacityHint };
  };

  // From a chunk with an ambiguous cell on, chunks are deferred until a later one shows the decimal mark or date order.
  const deferred: RawChunk[] = [];
  let deferredCellCount = 0;
  for await (const raw of await openFormat(file, selectColumns, options, notes)) {
    const hasNewFormat = parser.inferFormats(raw);
    deferred.push({ ...raw, csv: undefined });
    deferredCellCount += raw.rowCount * raw.columns.length;
    const isFinal = deferred.length > 1 && deferredCellCount > INPUT_LIMITS.undecidedCells;
    if (deferred.length > 1 && !hasNewFormat && !isFinal) continue;
    try {
      for (; deferred.length; deferred.shift()) yield await parseChunk(deferred[0], isFinal);
      deferredCellCount = 0;
    } catch (error) {
      if (isFinal || (error as QuantwasmError).code !== "AMBIGUOUS_VALUE") throw error;
    }
  }
  for (const raw of deferred) yield await parseChunk(raw, true);
}

function repeatValue(value: string | number, count: number): ColumnValues {
  return typeof value === "string" ? Array<string>(count).fill(value) : new Float64Array(count).fill(value);
}

/** Throws `MISSING_OPTION` if the name `column`, in the file at `location`, has bytes that could not be decoded. */
export function checkNameEncoding(column: string, location: string): void {
  if (!column.includes("\uFFFD")) return;
  const message = `${location}: the name ${formatValue(column)} is not UTF-8. Name the encoding with \`encoding\`.`;
  throw new QuantwasmError("MISSING_OPTION", message, { location, column, option: "encoding" });
}

/** Returns the indices of the columns in `types` that the format's reader must decode. */
function selectStoredColumns(header: Header, types: ReadonlyMap<string, ColumnType>, location: string): number[] {
  const indices = new Map<string, number>();
  for (const [index, column] of header.names.entries()) {
    if (!types.has(column)) continue;
    const unsupportedType = header.unsupportedTypes?.[index];
    if (types.get(column) === "optionalNumber" && (unsupportedType || indices.has(column))) continue;
    const details = { location, column };
    if (unsupportedType) {
      const message = `${location}: column ${formatValue(column)} has the unsupported type ${unsupportedType}.`;
      throw new QuantwasmError("UNSUPPORTED_FORMAT", message, details);
    }
    if (indices.has(column)) {
      throw new QuantwasmError(
        "AMBIGUOUS_COLUMN",
        `${location} has two columns named ${formatValue(column)}.`,
        details,
      );
    }
    if (types.get(column) !== "optionalNumber") checkNameEncoding(column, location);
    indices.set(column, index);
  }
  return [...indices.values()];
}

/** Chooses the reader by the file's first bytes, so that a wrong extension has no effect. */
async function openFormat(file: DataFile, select: ColumnSelector, { encoding }: FormatOptions, notes: Notes) {
  const { name, head } = file;
  if (head.startsWith("PAR1")) {
    const { readParquet } = await import("./parquet.js");
    return wrapDecodeErrors(name, "Parquet", readParquet(await toSource(file), name, select));
  }
  if (head.startsWith("ARROW1") || head.startsWith("\xff\xff\xff\xff")) {
    const { readArrow } = await import("./arrow.js");
    return wrapDecodeErrors(name, "Arrow", readArrow(await toSource(file), name, select));
  }
  let description: string | undefined = NON_TABLE_SIGNATURES.find(([signature]) => signature.test(head))?.[1];
  if (head.includes("\0") && !/^utf-?16/i.test(resolveEncoding(head, encoding))) {
    description ??= "not Arrow or Parquet, and has NUL bytes. If it is UTF-16 text, say so with `encoding`";
  }
  if (description) throw new QuantwasmError("UNSUPPORTED_FORMAT", `${name} is ${description}.`, { location: name });
  const texts = decodeText(file, encoding);
  const start = head.replaceAll("\0", "").replace(/^[\xbb\xbf\xef\xfe\xff]*\s*/, "");
  if (/^(\{\s*["}]|\[\s*([[\]{"\d-]|$))/.test(start) || /\.(nd)?jsonl?(\.gz)?$/i.test(name)) {
    return (await import("./json.js")).readJson(texts, name, select);
  }
  return (await import("./csv.js")).readCsv(texts, name, select, notes);
}

/** Returns a source with random access, which for a file inside an archive is a copy in memory. */
async function toSource({ name, source, chunks }: DataFile): Promise<Source> {
  return source ?? Object.assign(new Blob(await Array.fromAsync(chunks)), { name });
}
