import * as v from "valibot";
import { QuantwasmError } from "../core/errors.js";
import { formatValue } from "../core/format.js";
import { parseOptions } from "../core/options.js";
import { BarCollector, type BarColumns } from "../data/bar-collector.js";
import { type BarColumnType, canHoldBars, planColumns } from "../data/bar-columns.js";
import { createMixedIntervalsError } from "../data/bar-times.js";
import { type BarsOptions, getBarsOptionEntries } from "../data/bars.js";
import { buildPanel } from "../data/build-panel.js";
import { findByKeys, guessSymbolColumn, guessTimeColumn, hasKey } from "../data/column-names.js";
import { joinExternal } from "../data/external.js";
import { getAssetKey, defineDenseClose, type DensePanel, type Panel } from "../data/panel.js";
import type { ColumnType } from "./cells.js";
import type { Header } from "./chunk.js";
import { classifyMarketFile, parseFileName } from "./names.js";
import { Notes } from "./notes.js";
import { checkNameEncoding, type Chunk, type FormatOptions, getFormatOptionEntries, readFile } from "./read-file.js";
import { isNumber } from "./numbers.js";
import { SlabAllocator } from "./slabs.js";
import type { Source } from "./source.js";
import { splitByTicker } from "./stacked.js";
import { type DataFile, iterateDataFiles } from "./unpack.js";

export interface ReadBarsOptions extends BarsOptions, FormatOptions {}

/** How one file was interpreted. */
export interface BarFile {
  readonly name: string;
  readonly columns: BarColumns;
  /** The asset from the file's name, unless its columns name the assets. */
  readonly asset?: string;
  readonly rows: number;
}

/** The columns to read from a file and the consumer of its rows, or the reason to skip it. */
type FilePlan = { types: Map<string, ColumnType>; consumeChunks: (chunks: Chunk[], rowCount: number) => void } | string;
type ResolvedReadOptions = Omit<ReadBarsOptions, "interval" | "resample"> & { interval?: number; resample?: number };

const KRAKEN_COLUMN_COUNT = 7;
/** Exchanges settle funding at least every eight hours, so an older rate means that the file has ended. */
const MAX_FUNDING_AGE = "1d";

/**
 * Reads files of bars, in any format of docs/formats.md, into one panel.
 *
 * @param sources Browser `File`s, or the result of `openFiles`.
 * @returns A panel with every requested field. Its dense `close` is computed on first access.
 * @throws `MISSING_COLUMN` or `AMBIGUOUS_COLUMN` if the columns' roles are not determined; `INVALID_PRICE`,
 * `INVALID_TIME`, `DUPLICATE_BAR` or `INTERVAL_MISMATCH` for invalid bars; `INSUFFICIENT_DATA` if there are none.
 */
export async function readBars(
  sources: Source | Iterable<Source>,
  options?: ReadBarsOptions,
): Promise<Panel & DensePanel> {
  return (await inspectBars(sources, options)).panel;
}

/** The same as `readBars`, but also returns the columns chosen in each file and the number of duplicate bars. */
export async function inspectBars(sources: Source | Iterable<Source>, options?: ReadBarsOptions) {
  const schema = v.strictObject({ ...getBarsOptionEntries(), ...getFormatOptionEntries() });
  const settings = parseOptions(schema, options, "readBars");
  const list =
    typeof sources === "object" && Symbol.iterator in Object(sources) ? [...(sources as Iterable<Source>)] : sources;
  let reader = await new BarReader(settings, false).readFiles(list);
  // Files of trades are read only if there are no bars beside them.
  if (!reader.files.length && reader.hasSkippedTrades) reader = await new BarReader(settings, true).readFiles(list);
  return reader.buildResult();
}

class BarReader {
  readonly files: BarFile[] = [];
  hasSkippedTrades = false;
  #notes = new Notes();
  #bars: BarCollector;
  #funding = { time: [] as number[], asset: [] as string[], value: [] as number[], maxAge: MAX_FUNDING_AGE };
  #weights = new Map<string, number>();
  #weightsFile?: string;
  #invalidCellNotes = new Map<string, string>();
  /** The first file whose name declares an interval. */
  #declared?: { name: string; interval: number };

  constructor(
    private readonly options: ResolvedReadOptions,
    private readonly readsTrades: boolean,
  ) {
    this.#bars = new BarCollector(options.fields);
  }

  async readFiles(sources: Source | Iterable<Source>): Promise<this> {
    const slabs = new SlabAllocator();
    for await (const file of iterateDataFiles(sources, this.#notes, (name) => this.#getSkipReason(name))) {
      let plan = (file.isOwnOutput ? "written by quantwasm" : "no rows") as FilePlan;
      const chooseColumns = (header: Header) => {
        plan = this.#planFunding(file, header) ?? this.#planWeights(file, header) ?? this.#planBars(file, header);
        return typeof plan === "string" ? undefined : plan.types;
      };
      const chunks = file.isOwnOutput
        ? []
        : await Array.fromAsync(readFile(file, chooseColumns, this.options, this.#notes), (chunk) =>
            slabs.copyChunk(chunk),
          );
      const rowCount = chunks.reduce((count, chunk) => count + chunk.rowCount, 0);
      if (typeof plan === "string" || !rowCount)
        this.#notes.skipFile(file.name, typeof plan === "string" ? plan : "no rows");
      else plan.consumeChunks(chunks, rowCount);
    }
    return this;
  }

  #getSkipReason(name: string): string | undefined {
    const kind = classifyMarketFile(name);
    this.hasSkippedTrades ||= kind === "trades";
    if (kind === "other" || (kind === "trades" && !this.readsTrades)) return "not bars";
    return kind === "funding" ? undefined : this.#checkInterval(name, parseFileName(name).interval);
  }

  /** Returns the reason to skip a file whose name declares `interval`, if there is one. */
  #checkInterval(name: string, interval: number): string | undefined {
    if (Number.isNaN(interval)) return undefined;
    if (this.options.interval) return interval === this.options.interval ? undefined : "another interval";
    const first = (this.#declared ??= { name, interval });
    if (first.interval !== interval) throw createMixedIntervalsError(first.name, first.interval, name, interval);
    return undefined;
  }

  #planBars({ name, isListed }: DataFile, header: Header): FilePlan {
    const { names, hasNames, firstRow } = header;
    const fileName = parseFileName(name, !hasNames && names.length === KRAKEN_COLUMN_COUNT);
    if (isListed && hasNames && !this.options.timeColumn && !canHoldBars(header, name)) return "not bars";
    const skipReason = this.#checkInterval(name, fileName.interval);
    if (skipReason) return skipReason;

    // A file with a column for each pair of field and ticker is read as one table per ticker.
    const columnsByTicker = splitByTicker(names);
    const tables = [...(columnsByTicker ?? [[header.asset ?? fileName.asset, undefined] as const])].map(
      ([asset, aliases]) => {
        const tableHeader = aliases
          ? {
              hasNames,
              names: [...aliases.keys()],
              firstRow: [...aliases.values()].map((column) => firstRow?.[names.indexOf(column)]),
            }
          : header;
        return {
          asset,
          plan: planColumns(tableHeader, name, this.options),
          resolveAlias: (alias: string) => aliases?.get(alias) ?? alias,
        };
      },
    );
    const types = new Map(
      tables.flatMap(({ plan, resolveAlias }) =>
        [...plan.types].map(
          ([alias, type]) => [resolveAlias(alias), toColumnType(type, header, resolveAlias(alias))] as const,
        ),
      ),
    );
    const consumeChunks = (chunks: Chunk[], rows: number) => {
      const results = tables.map(({ asset, plan, resolveAlias }) => {
        const selectColumns = ({ columns }: Chunk) =>
          new Map([...plan.types.keys()].map((alias) => [alias, columns.get(resolveAlias(alias))!]));
        const columns = this.#bars.addTable(
          plan,
          chunks.map((chunk) => ({ columns: selectColumns(chunk), locateRow: chunk.locateRow })),
          asset,
        );
        return { ...columns, closes: columns.closes.map(resolveAlias) };
      });
      const closes = results.flatMap((result) => result.closes);
      for (const close of closes) checkNameEncoding(close, tables[0].plan.source);
      for (const { errors } of chunks) for (const close of closes) if (errors.has(close)) throw errors.get(close)!;
      for (const field of ["open", "high", "low", "volume"]) {
        const error = chunks.map(({ errors }) => errors.get(results[0].fields[field])).find(Boolean);
        if (error)
          this.#invalidCellNotes.getOrInsert(
            field,
            `Took each invalid ${field} as missing. The first is at ${error.message}`,
          );
      }
      const tickers = columnsByTicker && [...columnsByTicker.keys()];
      const columns = tickers
        ? { ...results[0], closes: results.flatMap(({ closes }) => closes), wide: true, tickers }
        : results[0];
      this.files.push({
        name,
        columns,
        asset: columns.wide || columns.symbol !== undefined ? undefined : tables[0].asset,
        rows,
      });
    };
    return { types, consumeChunks };
  }

  /** freqtrade stores each funding rate as the open of a candle, or in its own column. */
  #planFunding({ name }: DataFile, { names, hasNames }: Header): FilePlan | undefined {
    if (classifyMarketFile(name) !== "funding") return undefined;
    const time = guessTimeColumn(names, name);
    const rate = hasNames ? findByKeys(names, "fundingrate open", name) : names[1];
    if (time === undefined || rate === undefined) return "not bars";
    const { asset } = parseFileName(name);
    const consumeChunks = (chunks: Chunk[]) => {
      for (const { columns, rowCount } of chunks) {
        for (let row = 0; row < rowCount; row++) {
          this.#funding.time.push(columns.get(time)![row] as number);
          this.#funding.value.push(columns.get(rate)![row] as number);
          this.#funding.asset.push(asset);
        }
      }
    };
    return { types: new Map<string, ColumnType>().set(time, "time").set(rate, "number"), consumeChunks };
  }

  /** Recognizes a table of symbols and weights without times, such as asset_details.csv. */
  #planWeights({ name }: DataFile, header: Header): FilePlan | undefined {
    const column = header.names.find((candidate) => hasKey(candidate, "weight"));
    if (column === undefined || canHoldBars({ ...header, firstRow: undefined }, name)) return undefined;
    const symbol = guessSymbolColumn(header.names, name);
    if (symbol === undefined) return undefined;
    const consumeChunks = (chunks: Chunk[]) => {
      this.#weightsFile = name;
      for (const { columns, locateRow } of chunks) {
        for (const [row, asset] of (columns.get(symbol) as string[]).entries()) {
          const weight = columns.get(column)![row] as number;
          const isValid = weight >= 0 && weight < Infinity;
          if (isValid && this.#weights.getOrInsert(getAssetKey(asset), weight) === weight) continue;
          const cause = isValid
            ? `asset ${formatValue(asset)} already has a different weight`
            : `a weight must be zero or a positive number, not ${weight}`;
          throw new QuantwasmError("INVALID_VALUE", `${locateRow(row)}: ${cause}.`, {
            asset,
            column,
            location: locateRow(row),
          });
        }
      }
    };
    return { types: new Map<string, ColumnType>().set(symbol, "text").set(column, "number"), consumeChunks };
  }

  buildResult(): { panel: Panel & DensePanel; files: readonly BarFile[]; duplicates: number } {
    const skipNotes = this.#notes.formatNotes();
    if (!this.files.length)
      throw new QuantwasmError("INSUFFICIENT_DATA", ["There are no bars to read.", ...skipNotes].join(" "));
    const { duplicates, panel: bars } = buildPanel(this.#bars, {
      ...this.options,
      declaredInterval: this.#declared?.interval,
    });
    let panel: Panel = { ...bars, notes: [...skipNotes, ...this.#invalidCellNotes.values(), ...bars.notes] };
    if (this.#weightsFile)
      panel = { ...panel, weights: Float64Array.from(panel.assets, (asset) => this.#getWeight(asset)) };
    if (this.#funding.time.length && !panel.availableFields!.includes("funding")) {
      const availableFields = [...panel.availableFields!, "funding"];
      panel = this.#bars.isRequested("funding")
        ? joinExternal(panel, { funding: this.#funding })
        : { ...panel, availableFields };
    }
    return { panel: defineDenseClose(panel), files: this.files, duplicates };
  }

  #getWeight(asset: string): number {
    const weight = this.#weights.get(getAssetKey(asset));
    if (weight !== undefined) return weight;
    throw new QuantwasmError("UNKNOWN_ASSET", `${this.#weightsFile} has no weight for asset ${formatValue(asset)}.`, {
      asset,
    });
  }
}

/** A column of unknown role that cannot be a symbol is read leniently. Its errors are thrown only if it is a close. */
function toColumnType(type: BarColumnType, { names, firstRow, unsupportedTypes }: Header, name: string): ColumnType {
  const index = names.indexOf(name);
  if (type !== "auto" || index !== names.lastIndexOf(name)) return type;
  const cell = firstRow?.[index];
  return unsupportedTypes?.[index] || typeof cell === "number" || (typeof cell === "string" && isNumber(cell))
    ? "optionalNumber"
    : type;
}
