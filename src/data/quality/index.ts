// The data-quality step of every pipeline that reads bars. docs/data-quality.md states its rules.
import { formatTruncatedList } from "../../core/format.js";
import type { Panel } from "../panel.js";
import { findMisalignedAssets } from "./alignment.js";
import { type Calendar, inferCalendar } from "./calendar.js";
import { filterBars, type FilteredBars } from "./filter.js";
import { describeFindings } from "./findings.js";
import { removeAssets } from "./select.js";

export * from "./calendar.js";
export * from "./filter.js";
export * from "./findings.js";
export { classifyJump } from "./jumps.js";
export * from "./select.js";

export interface CleanedBars extends Pick<FilteredBars, "panel" | "ages" | "findings"> {
  calendar: Calendar;
  /** The stale and shifted assets, which `panel` does not have. */
  excludedAssets: string[];
  /** Whether every one of several assets is stale. None is then excluded, and a score is no evidence of skill. */
  isAllStale: boolean;
}

/**
 * Prepares training bars: excludes stale and shifted assets, infers the calendar, and applies `filterBars`. The
 * findings are appended to the notes of the returned panel.
 */
export function cleanBars(input: Panel): CleanedBars {
  const assetFindings = findMisalignedAssets(input);
  const isAllFaulty = assetFindings.length === input.assets.length;
  const excludedAssets = isAllFaulty ? [] : assetFindings.map(({ asset }) => asset).sort();
  const remaining = removeAssets(input, new Set(excludedAssets));
  const calendar = inferCalendar(remaining);
  const filtered = filterBars(remaining, calendar);
  const findings = [...assetFindings, ...filtered.findings];
  const notes = [...input.notes, ...describeFindings(findings)];
  if (excludedAssets.length)
    notes.push(`Excluded from training, the market and the score: ${formatTruncatedList(excludedAssets)}.`);
  const isAllStale = isAllFaulty && input.assets.length > 1;
  return { panel: { ...filtered.panel, notes }, ages: filtered.ages, findings, calendar, excludedAssets, isAllStale };
}
