// The information coefficients (IC) of a returns model's forecasts and features.
import type { Estimate } from "../metrics/interval.js";
import type { ReturnsEvaluation } from "../pipelines/returns/index.js";
import { createFixedFormatter, formatConfidenceInterval, formatTimestamp, getStatus } from "./format.js";
import type { Mark, Report, Section } from "./model.js";
import { createBar, MAX_FEATURES, MAX_TABLE_ROWS } from "./sections.js";

const format = createFixedFormatter(4);

/** A bar for the value, and a tick at each end of its interval. */
function createEstimateMarks({ value, low, high }: Estimate): Mark[] {
  return [createBar(value), { role: "faint", from: low }, { role: "faint", from: high }];
}

export function createIcFigures({ ic, rankIc }: ReturnsEvaluation): Report["figures"] {
  if (!ic || !rankIc) return [];
  const detail = `${formatConfidenceInterval(ic, format)}; rank IC ${format(rankIc.value)}`;
  return [{ label: "Information coefficient", value: format(ic.value), detail, status: getStatus(ic) }];
}

export function createIcSections(evaluation: ReturnsEvaluation): Report["sections"] {
  return [evaluation.ic && createFoldsSection(evaluation), createFeaturesSection(evaluation)];
}

function createFoldsSection(evaluation: ReturnsEvaluation): Section {
  const folds = evaluation.folds
    .slice(0, MAX_TABLE_ROWS)
    .map(({ test, ic, rankIc }, k) => ({ label: `${k + 1}  ${formatTimestamp(test[0])}`, ic, rankIc }));
  const rows = [...folds, { label: "All", ic: evaluation.ic, rankIc: evaluation.rankIc }].map(
    ({ label, ic, rankIc }) => ({
      label,
      cells: [format(ic!.value), format(rankIc!.value)],
      marks: createEstimateMarks(ic!),
    }),
  );
  return {
    title: "Information coefficient by fold",
    text: "The IC is the correlation of forecast and outcome across the assets of one time, averaged over time. The rank IC correlates their ranks, and can be high with no profit.",
    isSummary: true,
    blocks: [{ headings: ["Fold", "IC", "Rank IC"], rows, legend: { model: "IC", faint: "95% interval" } }],
  };
}

function createFeaturesSection({ features }: ReturnsEvaluation): Section | undefined {
  const rows = features
    .filter(({ ic }) => Number.isFinite(ic.value))
    .slice(0, MAX_FEATURES)
    .map(({ feature, ic }) => ({ label: feature, cells: [format(ic.value)], marks: createEstimateMarks(ic) }));
  if (!rows.length) return undefined;
  return {
    title: "Each feature's own IC",
    text: "The features with the largest IC when used alone as a forecast. The largest of many is partly chance.",
    isSummary: true,
    blocks: [{ headings: ["Feature", "IC"], rows, legend: { faint: "95% interval" } }],
  };
}
