// Parquet, a few row groups at a time.
import { BUILT_IN_CODECS, decompressZstd } from "#codecs";
import {
  type AsyncBuffer,
  type Compressors,
  type DecodedArray,
  parquetMetadataAsync,
  parquetReadObjects,
  parquetSchema,
  type RowGroup,
  type SchemaElement,
} from "hyparquet";
import { DEFAULT_PARSERS } from "hyparquet/src/convert.js";
import { isFlatColumn } from "hyparquet/src/schema.js";
import { createRowLocator } from "../core/format.js";
import { type Column, type Floats, toFloats } from "../data/column.js";
import { DAY, formatTimeOfDay, readTimes, type TimeUnit, toMilliseconds } from "../data/time.js";
import {
  type ColumnSelector,
  concatenateArrays,
  type RawChunk,
  type RawColumn,
  TIME_OF_DAY_SAMPLE,
  TIMESTAMP_SAMPLE,
} from "./chunk.js";
import { scaleDecimal } from "./numbers.js";
import { type Page, readPages } from "./parquet-pages.js";
import { checkExpansion, readBytes, type Source } from "./source.js";

type Converter = (values: DecodedArray) => Floats | unknown[];

/** Consecutive row groups are decoded into one chunk of up to this many cells, which saves joining them later. */
const MAX_CELLS_PER_CHUNK = 2 ** 24;
const NUMERIC_TYPE = /^(INT|FLOAT|DOUBLE)/;
const UNSUPPORTED_TYPES = ["INTERVAL", "BSON"];
const UNITS: Record<string, TimeUnit> = { MILLIS: "ms", MICROS: "us", NANOS: "ns" };
const SAMPLES: Record<string, string> = {
  TIMESTAMP: TIMESTAMP_SAMPLE,
  DATE: TIMESTAMP_SAMPLE,
  TIME: TIME_OF_DAY_SAMPLE,
};
/** Gives milliseconds for an INT96 timestamp, instead of a Date, and leaves JSON as text. */
const PARSERS = {
  ...DEFAULT_PARSERS,
  timestampFromNanoseconds: (count: bigint) => toMilliseconds(Number(count), "ns"),
  jsonFromBytes: (bytes: Uint8Array) => DEFAULT_PARSERS.stringFromBytes(bytes),
};

export async function* readParquet(source: Source, name: string, select: ColumnSelector): AsyncGenerator<RawChunk> {
  const file: AsyncBuffer = {
    byteLength: source.size,
    // An invalid range is truncated and does not throw, since hyparquet does not await some of these promises.
    slice: async (start, end = source.size) => (await readBytes(source, start, end)).buffer,
  };
  const metadata = await parquetMetadataAsync(file, { initialFetchSize: 2 ** 16 });
  const schema = parquetSchema(metadata);
  const fields = schema.children.map(({ element }) => element);
  const types = fields.map(getLogicalType);
  const selected = select({
    names: fields.map((field) => field.name),
    hasNames: true,
    firstRow: types.map((type) => SAMPLES[type]),
    unsupportedTypes: types.map((type) => (UNSUPPORTED_TYPES.includes(type) ? type : undefined)),
  });
  if (!selected) return;

  const columnChunks = metadata.row_groups.flatMap((group) => group.columns.map((column) => column.meta_data!));
  const declaredBytes = columnChunks.reduce((sum, chunk) => sum + Number(chunk.total_uncompressed_size), 0);
  const totalRowCount = countRows(metadata.row_groups);
  checkExpansion(
    name,
    source.size,
    Math.max(declaredBytes, Float64Array.BYTES_PER_ELEMENT * totalRowCount * selected.length),
  );
  const compressors: Compressors = columnChunks.every(({ codec }) => BUILT_IN_CODECS.includes(codec))
    ? { ZSTD: decompressZstd }
    : { ...(await import("hyparquet-compressors")).compressors, ZSTD: decompressZstd };

  const converters = selected.map((k) => createConverter(fields[k]));
  let rowStart = 0;
  for (const groups of batchRowGroups(metadata.row_groups, MAX_CELLS_PER_CHUNK / selected.length)) {
    const rowCount = countRows(groups);
    const chunkMaps = groups.map(
      ({ columns }) => new Map(columns.map(({ meta_data: chunk }) => [chunk!.path_in_schema[0], chunk!])),
    );
    const values: RawColumn[] = [];
    for (const [index, k] of selected.entries()) {
      const element = fields[k];
      const schemaPath = [schema, schema.children[k]];
      const options = { compressors, parsers: PARSERS, utf8: false };
      if (isFlatColumn(schemaPath)) {
        const pageLists = [];
        for (const [g, chunksByName] of chunkMaps.entries()) {
          const chunk = chunksByName.get(element.name)!;
          const start = Number(chunk.dictionary_page_offset || chunk.data_page_offset);
          const bytes = await readBytes(source, start, start + Number(chunk.total_compressed_size));
          const decoder = { ...chunk, ...options, element, schemaPath, pathInSchema: chunk.path_in_schema };
          pageLists.push(readPages(bytes, decoder, countRows([groups[g]])));
        }
        const pages = pageLists.values().flatMap((list) => list);
        values.push(assembleColumn(pages, rowCount, element, types[k], converters[index]));
      } else {
        const range = { rowStart, rowEnd: rowStart + rowCount, columns: [element.name] };
        const rows = await parquetReadObjects({ file, metadata, ...options, ...range });
        if (rows.length !== rowCount) throw new Error("a column has the wrong length");
        values.push(rows.map((row) => row[element.name]));
      }
    }
    const locateRow = createRowLocator(`${name}, row`, rowStart + 1);
    yield { rowCount, columns: values, locateRow, capacityHint: totalRowCount };
    rowStart += rowCount;
  }
}

const countRows = (groups: readonly RowGroup[]) =>
  groups.reduce((sum, group) => sum + Math.abs(Number(group.num_rows)), 0);

/** Splits `groups` into runs of at most `maxRowCount` rows, or of one larger group. */
function* batchRowGroups(groups: readonly RowGroup[], maxRowCount: number): Generator<RowGroup[]> {
  for (let start = 0, end = 1; start < groups.length; start = end++) {
    let rowCount = countRows([groups[start]]);
    while (end < groups.length && (rowCount += countRows([groups[end]])) <= maxRowCount) end++;
    yield groups.slice(start, end);
  }
}

/** The logical type's name, also where the file has only a legacy converted type such as TIMESTAMP_MILLIS. */
function getLogicalType({ type, logical_type, converted_type }: SchemaElement): string {
  return type === "INT96" ? "TIMESTAMP" : (logical_type?.type ?? converted_type?.split("_")[0] ?? "");
}

/**
 * Returns the function that converts a page's values to numbers or cells. It removes the annotation of a temporal or
 * decimal `field`, so that hyparquet returns the stored integers, instead of a Date or a twice-rounded number.
 */
function createConverter(field: SchemaElement): Converter {
  const { name, type: physicalType = "", logical_type: logical, converted_type: converted } = field;
  const type = getLogicalType(field);
  const unit = UNITS[logical && "unit" in logical ? logical.unit : (converted?.split("_")[1] ?? "MILLIS")];
  const scale = field.scale ?? (logical?.type === "DECIMAL" ? logical.scale : 0);
  if (type in SAMPLES || type === "DECIMAL") field.logical_type = field.converted_type = undefined;

  return (values) => {
    if (type === "DECIMAL") return Float64Array.from(values as unknown[], (cell) => decodeDecimal(cell, scale));
    if (!NUMERIC_TYPE.test(physicalType)) return Array.from<unknown>(values);
    const numbers = toFloats(values as Column, name);
    if (type === "TIME") return Array.from(numbers, (count) => formatTimeOfDay(toMilliseconds(count, unit)));
    if (type === "DATE") return numbers.map((days) => days * DAY);
    return type === "TIMESTAMP" ? readTimes(numbers, name, { unit }) : numbers;
  };
}

function assembleColumn(
  pages: Iterable<Page>,
  rowCount: number,
  field: SchemaElement,
  type: string,
  convertValues: Converter,
): RawColumn {
  const isNumeric = type === "DECIMAL" || (type !== "TIME" && NUMERIC_TYPE.test(field.type!));
  const output = new (!isNumeric ? Int32Array : field.type === "FLOAT" ? Float32Array : Float64Array)(rowCount);
  // For a column of cells, `output` holds codes into `labels`, and `dictionary` the codes of the dictionary's values.
  const labels: unknown[][] = [[null]];
  let labelCount = 1;
  let dictionary = new Float64Array([isNumeric ? NaN : 0]);
  let offset = 0;
  for (const page of pages) {
    if ("indices" in page) {
      gatherDictionaryValues(output, offset, dictionary, page.indices);
      offset += page.indices.length;
      continue;
    }
    let values = convertValues(page.values);
    if (Array.isArray(values)) {
      labels.push(values);
      values = new Float64Array(values.length);
      for (let i = 0; i < values.length; i++) values[i] = labelCount++;
    }
    if (page.isDictionary) {
      dictionary = new Float64Array(1 + values.length).fill(dictionary[0], 0, 1);
      dictionary.set(values, 1);
    } else {
      output.set(values, offset);
      offset += values.length;
    }
  }
  if (output instanceof Int32Array) return { codes: output, labels: concatenateArrays(labels) };
  return type === "TIMESTAMP" || type === "DATE" ? { times: output as Float64Array } : output;
}

/** `dictionary` starts with the value of null, whose index is -1. */
function gatherDictionaryValues(
  output: Floats | Int32Array,
  offset: number,
  dictionary: Float64Array,
  indices: Int32Array,
): void {
  for (let row = 0; row < indices.length; row++) {
    const index = indices[row] + 1;
    if (index >= dictionary.length) throw new Error("a dictionary index is out of range");
    output[offset + row] = dictionary[index];
  }
}

/** `cell` is an integer, or the big-endian bytes of a two's complement integer. */
function decodeDecimal(cell: unknown, scale: number): number {
  if (cell instanceof Uint8Array) cell = BigInt.asIntN(8 * cell.length, BigInt(`0x0${cell.toHex()}`));
  return cell === null || cell === undefined ? NaN : scaleDecimal(cell as bigint, scale);
}
