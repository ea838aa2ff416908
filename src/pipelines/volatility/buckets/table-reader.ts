import { type ErrorCode, QuantwasmError } from "../../../core/errors.js";
import { createRowLocator, formatTruncatedList, formatValue, type RowLocator } from "../../../core/format.js";
import { findOptionalColumn, guessSymbolColumn, guessTimeColumn } from "../../../data/column-names.js";
import { type Column, type Floats, isArrowVector, toFloats } from "../../../data/column.js";
import { toAssetName } from "../../../data/panel.js";
import { type Table, type TableInput, toTable } from "../../../data/table.js";
import { createInvalidTimeError, isTimeInRange, readTimes, type TimeUnit } from "../../../data/time.js";

/** Returns the first of `aliases` that is among `names`, as `names` spells it. */
export function findAlias(names: readonly string[], ...aliases: string[]): string | undefined {
  return aliases.map((alias) => findOptionalColumn(names, alias)).find(Boolean);
}

/** Reads and validates the columns of a table of quotes, trades or targets. Errors name `tableName` and the row. */
export class TableReader {
  readonly table: Table;
  readonly names: string[];
  readonly locateRow: RowLocator;

  constructor(
    input: TableInput,
    private readonly tableName: string,
  ) {
    this.table = toTable(input, tableName);
    this.names = [...this.table.keys()];
    this.locateRow = createRowLocator(`${tableName}, data row`, 1);
  }

  /** Returns `name`, or throws an error that asks for one of `aliases`. */
  requireColumn(aliases: readonly string[], name = findAlias(this.names, ...aliases)): string {
    if (name !== undefined) return name;
    const message = `${this.tableName} has no column ${aliases.join(" or ")}. Its columns are: ${formatTruncatedList(this.names)}.`;
    throw new QuantwasmError("MISSING_COLUMN", message, { column: aliases[0] });
  }

  readFloats(name: string): Floats {
    return toFloats(this.table.get(name) as Column, `${this.tableName}: ${name}`);
  }

  /** Reads a column whose values must satisfy `isValid`. `requirement` completes the message "It must be …". */
  readNumbers(alias: string, requirement: string, isValid: (value: number) => boolean): Floats {
    const name = this.requireColumn([alias]);
    const values = this.readFloats(name);
    for (let row = 0; row < values.length; row++)
      if (!isValid(values[row])) throw this.createValueError(row, name, requirement, values[row]);
    return values;
  }

  readTimeIds(): Floats {
    return this.readNumbers("time_id", "a whole number", Number.isSafeInteger);
  }

  /** Reads the time column, in milliseconds. */
  readTimes(aliases: readonly string[], unit?: TimeUnit): Float64Array {
    const name =
      findAlias(this.names, ...aliases) ?? this.requireColumn(aliases, guessTimeColumn(this.names, this.tableName));
    const times = readTimes(this.table.get(name)!, name, { locateRow: this.locateRow, unit, strict: true });
    for (let row = 0; row < times.length; row++)
      if (!isTimeInRange(times[row])) throw createInvalidTimeError(this.locateRow(row), times[row]);
    return times;
  }

  /** Returns each stock's row indices, or undefined for all rows. Without a stock column they are `defaultStock`'s. */
  groupRowsByStock(defaultStock: string): Map<string, number[] | undefined> {
    const name = findAlias(this.names, "stock_id") ?? guessSymbolColumn(this.names, this.tableName);
    if (name === undefined) return new Map([[defaultStock, undefined]]);
    const column = this.table.get(name)!;
    const cells: ArrayLike<unknown> = isArrowVector(column) ? Array.from(column) : column;
    const readStock = (row: number) => {
      const stock = toAssetName(cells[row]);
      if (stock) return stock;
      throw this.createValueError(row, name, "a name or a number", cells[row]);
    };
    let runLength = 1;
    while (runLength < cells.length && cells[runLength] === cells[0]) runLength++;
    if (runLength === cells.length) return new Map([[readStock(0), undefined]]);

    const groups = new Map<string, number[]>();
    for (let row = 0, rows: number[] = []; row < cells.length; row++) {
      if (row === 0 || cells[row] !== cells[row - 1]) rows = groups.getOrInsert(readStock(row), []);
      rows.push(row);
    }
    return groups;
  }

  createValueError(row: number, column: string, requirement: string, value: unknown, code?: ErrorCode) {
    const actual = Number.isNaN(value) ? "but is empty" : `not ${formatValue(value)}`;
    const location = this.locateRow(row);
    const message = `${location}: ${column} must be ${requirement}, ${actual}.`;
    return new QuantwasmError(code ?? "INVALID_VALUE", message, { column, location });
  }
}
