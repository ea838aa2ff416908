// Draws the sample of a table's rows from which its columns' roles are inferred.
import type { RowLocator } from "../core/format.js";
import type { ColumnPlan } from "./bar-columns.js";
import type { Floats } from "./column.js";
import type { Sample } from "./price-statistics.js";

/** Consecutive rows of a table, converted to the types of its `ColumnPlan`. */
export interface TableChunk {
  readonly columns: ReadonlyMap<string, Floats | readonly unknown[]>;
  readonly locateRow: RowLocator;
}

/** The sample is `BLOCK_COUNT` evenly spaced blocks of consecutive rows. A long table needs several rows per asset. */
const BLOCK_COUNT = 4;
const BLOCK_ROWS = { namedClose: 150, unnamed: 400, longTable: 4000 };

/** Also returns the symbol column: that of `plan`, or else a text column that distinguishes rows with equal times. */
export function drawSample(
  plan: ColumnPlan,
  chunks: readonly TableChunk[],
  times: readonly Float64Array[],
): { sample: Sample; symbol?: string } {
  const names = [...plan.types.keys()].filter((name) => name !== plan.time && plan.types.get(name) !== "text");
  const [textNames, numericNames] = [true, false].map((isText) =>
    names.filter((name) => chunks.some(({ columns }) => Array.isArray(columns.get(name))) === isText),
  );
  const rowCount = times.reduce((count, { length }) => count + length, 0);
  const isLongTable = plan.symbol !== undefined || textNames.length > 0;
  const blockRows = BLOCK_ROWS[isLongTable ? "longTable" : plan.fields.size ? "namedClose" : "unnamed"];
  const stride = Math.max(blockRows, Math.floor((rowCount - blockRows) / (BLOCK_COUNT - 1)));
  const rows: { columns: TableChunk["columns"]; row: number; time: number }[] = [];
  for (let index = 0, offset = 0; index < chunks.length; offset += times[index++].length) {
    for (let row = 0; row < times[index].length; row++) {
      const position = (offset + row) % stride;
      if (position >= blockRows) row += stride - position - 1;
      else if (!Number.isNaN(times[index][row]))
        rows.push({ columns: chunks[index].columns, row, time: times[index][row] });
    }
  }
  const getCell = ({ columns, row }: (typeof rows)[number], name?: string) => columns.get(name!)?.[row];
  const countDistinctKeys = (name?: string) =>
    new Set(rows.map((item) => `${item.time} ${getCell(item, name) as string}`)).size;
  const isSymbol = (name: string) =>
    countDistinctKeys(name) === rows.length && countDistinctKeys() < 0.75 * rows.length;
  const symbol = plan.symbol ?? textNames.find(isSymbol);

  const groups = [...Map.groupBy(rows, (item) => getCell(item, symbol)).values()];
  const sorted = groups.flatMap((group) => group.sort((a, b) => a.time - b.time));
  const laterRows = [...sorted.keys()].filter(
    (i) => i && sorted[i - 1].time < sorted[i].time && getCell(sorted[i - 1], symbol) === getCell(sorted[i], symbol),
  );
  const isEmpty = (name: string) => chunks.every(({ columns }) => (columns.get(name) as Floats).every(Number.isNaN));
  const emptyNames = numericNames.filter(isEmpty);
  const gatherColumn = (name: string) =>
    new Float64Array(sorted.length).map((_, i) => getCell(sorted[i], name) as number);
  const columns = new Map(
    numericNames.filter((name) => !emptyNames.includes(name)).map((name) => [name, gatherColumn(name)]),
  );
  return { sample: { columns, emptyNames, laterRows }, symbol };
}
