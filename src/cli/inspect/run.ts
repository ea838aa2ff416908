// The summaries that `quantwasm inspect` prints.
import { formatCount, formatTruncatedList, pluralize } from "../../core/format.js";
import { isTimeName } from "../../data/column-names.js";
import { formatInterval } from "../../data/interval.js";
import type { Panel } from "../../data/panel.js";
import { cleanBars } from "../../data/quality/index.js";
import { formatTime } from "../../data/time.js";
import { openFiles } from "../../io/node/read.js";
import { type BarFile, inspectBars, readTables } from "../../io/index.js";
import { type BarFlags, getBarOptions, getTableOptions } from "../input.js";
import { alignColumns } from "../../report/text.js";

export async function inspectBarFiles(paths: string[], flags: BarFlags) {
  const { panel, files, duplicates } = await inspectBars(await openFiles(paths), getBarOptions(flags));
  const { times, interval } = panel;
  const cleaned = cleanBars(panel);
  const { notes } = cleaned.panel;
  const assets = summarizeAssets(panel);
  const result = {
    rows: assets.reduce((sum, { bars }) => sum + bars, 0),
    steps: times.length,
    interval: interval ? formatInterval(interval) : null,
    start: formatTime(times[0]),
    end: formatTime(times.at(-1)!),
    closures: times.reduce((sum, time, step) => sum + Number(time - times[step - 1] >= 2 * interval), 0),
    duplicates,
    assets,
    files,
    findings: cleaned.findings.map((finding) => ({ ...finding, time: formatTime(finding.time) })),
    notes,
  };
  const formatLines = () => [
    `${pluralize(result.rows, "bar")} of ${pluralize(assets.length, "asset")} from ${pluralize(files.length, "file")}`,
    `Interval: ${result.interval ?? "unknown"}`,
    `Span: ${result.start} to ${result.end}, ${pluralize(times.length, "time step")}`,
    `Closures (no asset has a bar): ${formatCount(result.closures)}`,
    `Duplicates: ${formatCount(duplicates)}`,
    ...describeColumns(files),
    "",
    ...alignColumns([
      ["asset", "bars", "first", "last", "gaps", "absent", "last close", ...(panel.weights ? ["weight"] : [])],
      ...assets.map(({ name, bars, start, end, gaps, absent, lastClose, weight }) => [
        name,
        formatCount(bars),
        start,
        end,
        formatCount(gaps),
        formatCount(absent),
        String(lastClose),
        ...(weight === undefined ? [] : [weight.toFixed(4)]),
      ]),
    ]),
    ...(notes.length ? ["", ...notes] : []),
  ];
  return { result, formatLines };
}

/** A gap is a run of time steps, between an asset's first and last bar, at which only other assets have a bar. */
function summarizeAssets({ assets, times, rowOffsets, assetIndices, fields, weights }: Panel) {
  const counters = assets.map(() => ({ bars: 0, gaps: 0, firstStep: 0, lastStep: 0, lastRow: 0 }));
  for (let step = 0, row = 0; step < times.length; step++) {
    for (; row < rowOffsets[step + 1]; row++) {
      const counter = counters[assetIndices[row]];
      if (counter.bars++ === 0) counter.firstStep = step;
      else if (step > counter.lastStep + 1) counter.gaps++;
      counter.lastStep = step;
      counter.lastRow = row;
    }
  }
  return counters.map(({ bars, gaps, firstStep, lastStep, lastRow }, asset) => ({
    name: assets[asset],
    bars,
    start: formatTime(times[firstStep]),
    end: formatTime(times[lastStep]),
    gaps,
    absent: lastStep - firstStep + 1 - bars,
    lastClose: fields.close[lastRow],
    weight: weights?.[asset],
  }));
}

/** Returns one line for each distinct assignment of columns among `files`. */
function describeColumns(files: readonly BarFile[]): string[] {
  const choices = Map.groupBy(files, ({ columns: { time, clock, symbol, closes, wide, fields } }) => {
    const assets = wide ? "the columns' names" : (symbol ?? "the file's name");
    const otherFields = Object.entries(fields).flatMap(([field, column]) =>
      field === "close" ? [] : `; ${field} = ${column}`,
    );
    return `time = ${clock ? `${time} + ${clock}` : time}; close = ${formatTruncatedList(closes, 4)}; asset = ${assets}${otherFields.join("")}`;
  });
  return Array.from(choices, ([choice, { length }]) => `Columns of ${pluralize(length, "file")}: ${choice}`);
}

interface ColumnSummary {
  name: string;
  type: "number" | "text";
  missing: number;
  min?: number;
  max?: number;
}

export async function inspectTableFiles(paths: string[], flags: BarFlags) {
  const summaries = new Map<string, ColumnSummary>();
  let rows = 0;
  const options = getTableOptions(flags, flags.timeColumn ?? ((names) => names.find(isTimeName)));
  for await (const table of readTables(await openFiles(paths), options)) {
    rows += Object.values(table)[0]?.length ?? 0;
    for (const [name, values] of Object.entries(table)) {
      const summary = summaries.getOrInsert(name, { name, type: "number", missing: 0 });
      if (Array.isArray(values)) summary.type = "text";
      for (const value of values) {
        if (value === "" || Number.isNaN(value)) summary.missing++;
        else if (typeof value === "number") {
          summary.min = Math.min(summary.min ?? value, value);
          summary.max = Math.max(summary.max ?? value, value);
        }
      }
    }
  }
  const columns = [...summaries.values()];
  const formatLines = () => [
    `${pluralize(rows, "row")}, ${pluralize(columns.length, "column")}`,
    ...alignColumns([
      ["column", "type", "missing", "min", "max"],
      ...columns.map(({ name, type, missing, min, max }) => [
        name,
        type,
        formatCount(missing),
        `${min ?? ""}`,
        `${max ?? ""}`,
      ]),
    ]),
  ];
  return { result: { rows, columns }, formatLines };
}
