import { formatCount, pluralize } from "../core/format.js";
import { type EstimateRule, RULE_DESCRIPTIONS } from "../pipelines/clusters/estimate.js";
import type { ClustersResult, ClusterValidation } from "../pipelines/clusters/result.js";
import {
  BASIS_POINT_DEFINITION,
  formatTimeRange,
  formatBasisPoints,
  createFixedFormatter,
  formatConfidenceInterval,
  formatPercent,
  formatTimestamp,
  createSignificantFormatter,
} from "./format.js";
import type { Report, Section, Status } from "./model.js";
import * as section from "./sections.js";
import { createRmsAccumulator } from "./accumulator.js";

const RMSE: section.MetricFormat = { unit: " bp", name: "RMSE", format: formatBasisPoints, lowerIsBetter: true };
const VERDICTS: Record<Status, string> = {
  good: "The estimates beat the day's mean on clusters whose labels were withheld.",
  unclear: "The estimates cannot be told from the day's mean: their intervals do not stand apart.",
  bad: "The estimates did worse than the day's mean on clusters whose labels were withheld.",
};

export function buildClustersReport(result: ClustersResult): Report {
  const { validation, estimates, labelled } = result;
  const scored = validation && describeValidation(validation, result);
  return {
    title: "Cluster returns",
    facts: `${pluralize(estimates.rule.length, "sample")} estimated from ${pluralize(labelled, "label")}${formatDateRange(result)}.`,
    headline: "No clusters were held out, so there is no score.",
    verdict: "Nothing here shows whether the estimates are good.",
    status: "unclear",
    meaning: `An estimate uses other clusters' returns in the same hour, so it is an imputation and not a forecast. ${BASIS_POINT_DEFINITION}`,
    figures: [],
    ...scored,
    sections: [
      ...(scored?.sections ?? []),
      createQuantilesSection(result),
      createRulesSection(result),
      ...createLinkingSections(result),
    ],
    notes: result.notes,
  };
}

/** Returns the range of the estimated and held-out days, or "" if the days are not dates. */
function formatDateRange({ dated, estimates, validation }: ClustersResult): string {
  const days = dated ? Float64Array.from([...estimates.day, ...(validation?.heldOut.day ?? [])]).sort() : [];
  return days.length ? `, ${formatTimeRange(days[0], days.at(-1)!)}` : "";
}

function describeValidation(
  { rmse, baselines, clusters, samples, heldOut }: ClusterValidation,
  result: ClustersResult,
) {
  const { dayMean, zero, published } = baselines;
  const status: Status = rmse.high < dayMean.low ? "good" : rmse.low > dayMean.high ? "bad" : "unclear";
  const getError = (row: number) => heldOut.estimate[row] - heldOut.label[row];
  const byDay = Int32Array.from(heldOut.day.keys()).sort((a, b) => heldOut.day[a] - heldOut.day[b]);
  const rows = [
    section.createScoreRow("These estimates", rmse.value, RMSE),
    ...(result.preset === "default"
      ? [section.createScoreRow("The published recipe", published.value, RMSE, "baseline")]
      : []),
    section.createScoreRow("The day's mean", dayMean.value, RMSE, "baseline"),
    section.createScoreRow("Predicting 0", zero.value, RMSE, "baseline"),
  ];
  return {
    headline:
      `Held-out estimates have an error (RMSE) of ${formatBasisPoints(rmse.value)} (${formatConfidenceInterval(rmse, formatBasisPoints)}), ` +
      `against ${formatBasisPoints(dayMean.value)} for the day's mean.`,
    verdict: VERDICTS[status],
    status,
    figures: [
      {
        label: "RMSE",
        value: formatBasisPoints(rmse.value),
        detail: formatConfidenceInterval(rmse, formatBasisPoints),
        status,
      },
      {
        label: "The day's mean",
        value: formatBasisPoints(dayMean.value),
        detail: formatConfidenceInterval(dayMean, formatBasisPoints),
      },
      {
        label: "Predicting 0",
        value: formatBasisPoints(zero.value),
        detail: formatConfidenceInterval(zero, formatBasisPoints),
      },
      { label: "Clusters held out", value: formatCount(clusters), detail: pluralize(samples, "sample") },
    ],
    sections: [
      {
        title: "RMSE beside the baselines",
        text: "On the same held-out samples. Lower is better.",
        isSummary: true,
        blocks: [{ headings: ["Method", "RMSE"], rows }],
      },
      section.createDecilesSection(
        { prediction: heldOut.estimate, target: heldOut.label },
        { outcome: "return", forecast: "estimate", toScale: true, unit: " bp" },
      ),
      section.createGroupsSection("Cluster", heldOut.cluster, createRmsAccumulator(getError), RMSE),
      result.dated &&
        section.createRollingSection(
          Float64Array.from(byDay, (row) => heldOut.day[row]),
          section.UTC_AXIS,
          createRmsAccumulator((index) => getError(byDay[index])),
          RMSE,
        ),
    ],
  };
}

function createQuantilesSection({
  quantiles: { levels, labels, estimates },
  estimates: filled,
}: ClustersResult): Section {
  const rows = levels.map((level, k) => ({
    label: `${createSignificantFormatter(3)(100 * level)}%`,
    cells: [formatBasisPoints(estimates[k]), formatBasisPoints(labels[k])],
    marks: [section.createBar(estimates[k], "model"), { role: "baseline" as const, from: labels[k] }],
  }));
  const name = filled.rule.length ? "Estimates" : "Held out";
  return {
    title: "Quantiles",
    isSummary: true,
    text: "Estimates should be spread as the labels are, or a little less widely.",
    blocks: [{ headings: ["Level", name, "Labels"], rows, legend: { model: name, baseline: "Labels" } }],
  };
}

function createRulesSection({ rules, estimates: { coverage } }: ClustersResult): Section {
  const used = Object.entries(rules).filter(([, count]) => count);
  const rows = used.map(([rule, count]) =>
    section.createScoreRow(RULE_DESCRIPTIONS[rule as EstimateRule], count, { name: "Samples", format: formatCount }),
  );
  const partial = coverage.filter((fraction) => fraction < 1).length / coverage.length;
  return {
    title: "Gaps in the data",
    isSummary: true,
    text: rows.length
      ? `In ${formatPercent(partial)} of the estimated samples, some member was in no labelled cluster that day.`
      : "Every sample has a label, so there was nothing to estimate.",
    blocks: rows.length ? [{ headings: ["Estimated", "Samples"], rows }] : [],
  };
}

function createLinkingSections({ linking, naming }: ClustersResult): Report["sections"] {
  const starts = (naming?.components ?? [])
    .slice(0, section.MAX_TABLE_ROWS)
    .map(
      ({ component, start, against }) =>
        ` Calendar ${component} starts at ${formatTimestamp(start)}${against ? `, with returns against ${against}` : ""}.`,
    );
  return [
    linking && {
      title: "Calendars",
      isSummary: true,
      text:
        `Equal returns linked ${pluralize(linking.clusters, "cluster")} into ${pluralize(linking.assets, "asset")} and ` +
        `${pluralize(linking.components.length, "calendar")}, skipping ${pluralize(linking.skippedBlocks, "flat block")} ` +
        `and ${pluralize(linking.conflicts, "conflict")}.`,
      blocks: [
        {
          headings: ["Calendar", "Clusters", "Weeks"],
          rows: linking.components.slice(0, section.MAX_TABLE_ROWS).map(({ clusters, weeks }, k) => ({
            label: String(k),
            cells: [clusters, weeks].map(formatCount),
            marks: [section.createBar(clusters)],
          })),
        },
      ],
    },
    naming?.assets.length
      ? {
          title: "Named assets",
          isSummary: true,
          text: `${pluralize(naming.assets.length, "asset")} matched the reference prices. The least certain come first.${starts.join("")}`,
          blocks: [
            {
              headings: ["Name", "Correlation", "Next best"],
              rows: naming.assets
                .toSorted((a, b) => a.correlation - a.runnerUp - (b.correlation - b.runnerUp))
                .slice(0, section.MAX_TABLE_ROWS)
                .map(({ name, correlation, runnerUp }) => ({
                  label: name,
                  cells: [correlation, runnerUp].map(createFixedFormatter(3)),
                })),
            },
          ],
        }
      : undefined,
  ];
}
