// A timeline of missing data, with a row for each of the assets with the most missing values.
import { sum } from "../core/math.js";
import { formatCount, pluralize } from "../core/format.js";
import { divideRange } from "../core/range.js";
import { formatPercent } from "./format.js";
import type { Mark, TableRow, Section, Table } from "./model.js";
import { type TimeAxis, createTimeTrack } from "./sections.js";

/** A grid of steps by names, some of whose cells are empty. */
export interface PresenceGrid {
  noun: string;
  names: readonly string[];
  /** Each step's time, ascending. */
  times: Float64Array;
  isMissing: (step: number, nameIndex: number) => boolean;
}

const SLICE_COUNT = 100;
const MAX_NAMES = 12;

/** `remark` follows the count of names that have gaps. */
export function createGapsSection(
  { noun, names, times, isMissing }: PresenceGrid,
  timeAxis: TimeAxis,
  remark: string,
): Section {
  const edges = divideRange({ start: 0, end: times.length }, Math.min(SLICE_COUNT, times.length));
  const missing = names.map(() => new Int32Array(edges.length - 1));
  for (let slice = 0; slice + 1 < edges.length; slice++) {
    for (let step = edges[slice]; step < edges[slice + 1]; step++) {
      for (let nameIndex = 0; nameIndex < names.length; nameIndex++)
        if (isMissing(step, nameIndex)) missing[nameIndex][slice]++;
    }
  }
  const last = times.at(-1)!;
  const createMarks = (counts: Int32Array) => {
    const marks: Mark[] = [];
    counts.forEach((count, slice) => {
      if (!count) return;
      const role = 2 * count > edges[slice + 1] - edges[slice] ? "loss" : "baseline";
      const from = times[edges[slice]];
      const to = times[edges[slice + 1]] ?? last;
      const previous = marks.at(-1);
      if (previous?.role === role && previous.to === from) previous.to = to;
      else marks.push({ role, from, to });
    });
    return marks;
  };
  const incomplete = missing
    .map((counts, k) => ({ label: names[k], counts, fraction: sum(counts) / times.length }))
    .filter(({ fraction }) => fraction > 0)
    .sort((a, b) => b.fraction - a.fraction);
  const rows = incomplete.slice(0, MAX_NAMES).map(({ label, counts, fraction }): TableRow => ({
    label,
    cells: [formatFraction(fraction)],
    marks: createMarks(counts),
  }));
  const table: Table = {
    headings: [noun, "Missing"],
    rows,
    ...createTimeTrack(timeAxis, times[0], last),
    legend: { loss: "Mostly missing", baseline: "Some missing" },
  };
  const shown = incomplete.length > rows.length ? `; the worst ${rows.length} are shown` : "";
  return {
    title: "Gaps in the data",
    text: `There are gaps in ${incomplete.length ? formatCount(incomplete.length) : "none"} of ${pluralize(names.length, noun.toLowerCase())}${shown}. ${remark}`,
    blocks: rows.length ? [table] : [],
  };
}

function formatFraction(fraction: number): string {
  return fraction < 0.0001 ? "<0.01%" : formatPercent(fraction, 2);
}
