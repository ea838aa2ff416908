// Validates the returns and labels tables, and converts the anonymous and the dated layout to one form.
import { getColumnKey, findColumn } from "../../data/column-names.js";
import { type Column, toFloat64, toFloats } from "../../data/column.js";
import { formatValue } from "../../core/format.js";
import { allocateArray, checkLimit } from "../../core/limits.js";
import { toAssetName } from "../../data/panel.js";
import { getRowCount, type Table, type TableColumn, type TableInput, toTable } from "../../data/table.js";
import { DAY, formatTime, isTimeInRange, readTimes, type TimeUnit } from "../../data/time.js";
import { QuantwasmError } from "../../core/errors.js";

/** An anonymous cluster is followed for this many days. */
export const CLUSTER_DAYS = 21;

export const COLUMN_ROLES = ["cluster", "day", "date", "asset", "weight", "ret", "sample_id", "target"] as const;

/** Overrides of the default column names. `ret` is the prefix of the hourly return columns. */
export type ColumnNames = Partial<Record<(typeof COLUMN_ROLES)[number], string>>;

export type Key = string | number;

/** A column of names or numbers, encoded as indices into its sorted distinct values. */
export interface Categorical {
  readonly codes: Int32Array;
  readonly keys: readonly Key[];
}

/** One row for each cluster, day and asset. */
export interface ClusterReturns {
  /** If true, `time` is in milliseconds and asset names are global. If false, `time` is a day from 0 to 20. */
  readonly dated: boolean;
  readonly cluster: Categorical;
  readonly asset: Categorical;
  readonly time: Float64Array;
  readonly weight?: Float64Array;
  readonly hours: number;
  /** `values[row * hours + hour]`: finite or NaN. */
  readonly values: Float64Array;
}

/** The columns `cluster`, `time` and `target`, which is NaN for a sample to estimate. */
export type ClusterLabels = ReturnType<typeof readClusterLabels>;

const MAX_ROWS = 10_000_000;
const MAX_HOURS = 1440;
/** Maximum magnitude of a return, which keeps sums of squares finite. */
const MAX_RETURN = 1e100;

/** A table whose columns are read by role. */
class RoleTable {
  readonly table: Table;
  private readonly names: string[];

  constructor(
    input: TableInput,
    readonly argumentName: string,
    private readonly renamed: ColumnNames,
    private readonly timeUnit?: TimeUnit,
  ) {
    this.table = toTable(input, argumentName);
    this.names = [...this.table.keys()];
    checkLimit(getRowCount(this.table), MAX_ROWS, argumentName, "rows");
    if (!getRowCount(this.table))
      throw new QuantwasmError("INSUFFICIENT_DATA", `${argumentName} has no rows.`, { argument: argumentName });
  }

  hasColumn(role: keyof ColumnNames): boolean {
    return this.names.some((name) => getColumnKey(name) === getColumnKey(this.renamed[role] ?? role));
  }

  readKeys(role: keyof ColumnNames): Categorical {
    const index = new Map<Key, number>();
    const column = this.getColumn(role);
    const cells = (ArrayBuffer.isView(column) || Array.isArray(column) ? column : Array.from(column)) as unknown[];
    const codes = new Int32Array(cells.length);
    const codeByCell = new Map<unknown, number>();
    for (let row = 0; row < codes.length; row++) {
      codes[row] = codeByCell.getOrInsertComputed(cells[row], (cell) => {
        const key = toKey(cell);
        if (key === undefined) throw this.createCellError(role, row, cell, "a name or a number");
        return index.getOrInsert(key, index.size);
      });
    }
    const keys = [...index.keys()].sort(compareKeys);
    validateSpellings(keys, this.argumentName);
    const ranks = new Int32Array(keys.length);
    keys.forEach((key, rank) => (ranks[index.get(key)!] = rank));
    return { codes: codes.map((code) => ranks[code]), keys };
  }

  readNumbers(role: keyof ColumnNames, requirement: string, isValid: (value: number) => boolean): Float64Array {
    const column = this.getColumn(role) as Column;
    const name = `${this.argumentName}.${this.renamed[role] ?? role}`;
    const values = role === "date" ? readDates(column, name, this.timeUnit) : toFloat64(column, name);
    const row = values.findIndex((value) => !isValid(value));
    if (row >= 0) throw this.createCellError(role, row, values[row], requirement);
    return values;
  }

  readTimes(dated: boolean): Float64Array {
    if (dated) return this.readNumbers("date", "a date", isTimeInRange);
    const requirement = `a whole number from 0 to ${CLUSTER_DAYS - 1} (calendar dates go in a column called date)`;
    return this.readNumbers("day", requirement, (day) => isCount(day) && day < CLUSTER_DAYS);
  }

  /** The names of the hourly returns, sorted by their numeric suffix. */
  findHourColumns(): string[] {
    const prefix = getColumnKey(this.renamed.ret ?? "ret");
    const getSuffix = (name: string) => getColumnKey(name).slice(prefix.length);
    const names = this.names.filter((name) => getColumnKey(name).startsWith(prefix) && /^\d+$/.test(getSuffix(name)));
    checkLimit(names.length, MAX_HOURS, this.argumentName, "columns of hourly returns");
    return names.sort((a, b) => Number(getSuffix(a)) - Number(getSuffix(b)));
  }

  createCellError(column: string, row: number, value: unknown, requirement: string): QuantwasmError {
    const name = this.renamed[column as keyof ColumnNames] ?? column;
    const actual = value === "" || Number.isNaN(value) ? "an empty cell" : formatValue(value);
    const message = `${this.argumentName} has ${actual} in data row ${row + 1} of ${formatValue(name)}. It must be ${requirement}.`;
    return new QuantwasmError("INVALID_VALUE", message, { argument: this.argumentName, column: name, row });
  }

  private getColumn(role: keyof ColumnNames): TableColumn {
    return this.table.get(findColumn(this.names, this.renamed[role] ?? role, this.argumentName))!;
  }
}

const isCount = (value: unknown) => Number.isSafeInteger(value) && (value as number) >= 0;
const isReturn = (value: number) => !(Math.abs(value) > MAX_RETURN);

/** 7, 7n and "7" are one key, since one file may hold as text what another holds as numbers. */
function toKey(cell: unknown): Key | undefined {
  if (typeof cell === "number") return Number.isFinite(cell) ? cell : undefined;
  const text = toAssetName(cell);
  if (!text) return undefined;
  return Number.isFinite(Number(text)) && String(Number(text)) === text ? Number(text) : text;
}

/** Throws if two keys differ only in case, Unicode form or a trailing period, which would split one key in two. */
function validateSpellings(keys: readonly Key[], argumentName: string): void {
  const spellings = new Map<string, string>();
  for (const key of keys) {
    if (typeof key === "number") continue;
    const first = spellings.getOrInsert(key.normalize("NFKC").toLowerCase().trim().replace(/\.$/, ""), key);
    if (first === key) continue;
    const message = `${argumentName} has both ${formatValue(first)} and ${formatValue(key)}. Use one spelling, or clearly distinct names.`;
    throw new QuantwasmError("AMBIGUOUS_VALUE", message, { argument: argumentName, actual: [first, key] });
  }
}

/** Applies `unit` only to numbers too small for unit inference, so dates that a reader converted are unchanged. */
function readDates(column: Column, name: string, unit?: TimeUnit): Float64Array {
  const isUnitRequired = unit && readTimes(column, name, { unit: "ms" }).every((time) => !(Math.abs(time) > DAY));
  return readTimes(column, name, isUnitRequired ? { unit } : { strict: true });
}

/** Sorts numbers before strings, and strings by code unit. */
function compareKeys(a: Key, b: Key): number {
  if (typeof a !== typeof b) return typeof a === "number" ? -1 : 1;
  return a < b ? -1 : 1;
}

export function readClusterReturns(input: TableInput, renamed: ColumnNames, timeUnit?: TimeUnit): ClusterReturns {
  const source = new RoleTable(input, "returns", renamed, timeUnit);
  const dated = source.hasColumn("date") || renamed.date !== undefined;
  const cluster = source.readKeys("cluster");
  const asset = source.readKeys("asset");
  const time = source.readTimes(dated);
  const weighted = source.hasColumn("weight") || renamed.weight !== undefined;
  if (weighted && !dated) {
    throw new QuantwasmError("MISSING_COLUMN", "returns has weights, which need a date column.", { column: "date" });
  }
  const isWeight = (weight: number) => weight > 0 && isReturn(weight);
  const weight = weighted ? source.readNumbers("weight", "a positive number", isWeight) : undefined;
  const invalidRow = dated ? -1 : cluster.codes.findIndex((code) => !isCount(cluster.keys[code]));
  if (invalidRow >= 0) {
    const requirement = "a whole number, unless a column called date gives the calendar";
    throw source.createCellError("cluster", invalidRow, cluster.keys[cluster.codes[invalidRow]], requirement);
  }
  const names = source.findHourColumns();
  if (!names.length && (!dated || renamed.ret !== undefined)) {
    const column = `${renamed.ret ?? "ret_"}1`;
    throw new QuantwasmError("MISSING_COLUMN", `returns has no hourly columns, named ${column} and so on.`, { column });
  }
  const columns = names.map((name) => toFloats(source.table.get(name) as Column, `returns.${name}`));
  const values = allocateArray(Float64Array, time.length * names.length);
  for (let row = 0, offset = 0; row < time.length; row++) {
    for (let hour = 0; hour < columns.length; hour++, offset++) {
      values[offset] = columns[hour][row];
      if (!isReturn(values[offset])) throw source.createCellError(names[hour], row, values[offset], "a return");
    }
  }
  return { dated, cluster, asset, time, weight, hours: names.length, values };
}

export function readClusterLabels(input: TableInput, renamed: ColumnNames, dated: boolean, unit?: TimeUnit) {
  const source = new RoleTable(input, "labels", renamed, unit);
  const target = source.readNumbers("target", "a return, or empty", isReturn);
  if (dated || (source.hasColumn("cluster") && !source.hasColumn("sample_id"))) {
    const { codes, keys } = source.readKeys("cluster");
    return { cluster: Array.from(codes, (code) => keys[code]), time: source.readTimes(dated), target };
  }
  const ids = source.readNumbers("sample_id", "a whole number", isCount);
  return { cluster: ids.map((id) => Math.floor(id / CLUSTER_DAYS)), time: ids.map((id) => id % CLUSTER_DAYS), target };
}

export function formatSample(dated: boolean, cluster: Key, time: number): string {
  return `cluster ${formatValue(cluster)} on ${dated ? formatTime(time) : `day ${time}`}`;
}

export function createDuplicateRowError({ dated, cluster, asset, time }: ClusterReturns, row: number): QuantwasmError {
  const sample = formatSample(dated, cluster.keys[cluster.codes[row]], time[row]);
  const name = formatValue(asset.keys[asset.codes[row]]);
  const message = `returns lists asset ${name} twice for ${sample}, the second time in data row ${row + 1}.`;
  return new QuantwasmError("DUPLICATE_ASSET", message, { asset: asset.keys[asset.codes[row]], row });
}
