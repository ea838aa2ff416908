// Tom Forbes's 17 features, and the competition's labels.
import type { Panel } from "../../../data/panel.js";
import { createWindowScaler, type ExpressionSettings, type NamedExpressions } from "../expressions.js";
import { computeLabels, formatHorizonReturn } from "../labels.js";
import type { ReturnsSettings } from "../settings.js";
import type { Targets } from "./preset.js";

export const PUBLISHED_WINDOW = 2000;
const MIN_CLOSES = 5;
/** 2^29 + 1. */
const SPLITTER = 536_870_913;
/** Each EMA's span, and the number of closes before it replaces its default value. */
const EMAS = [
  [21, 5],
  [35, 10],
  [80, 20],
  [250, 30],
];

/** The asset's number, eight ratios of its own closes, and their means over the market. */
export function createPublishedExpressions({
  window,
  betaWindow,
  target,
}: Pick<ExpressionSettings, "window" | "betaWindow" | "target">) {
  const scaleWindow = createWindowScaler(PUBLISHED_WINDOW, window, 2);
  const formatRatio = (ratio: string, range: string, defaultValue: number, minCloses = MIN_CLOSES) =>
    `count(close, ${minCloses}) < ${minCloses} ? ${defaultValue} : fillMissing(clip(${ratio}, ${range}), ${defaultValue})`;
  const formatDeviation = (length: number) => `std(close, ${scaleWindow(length)}, 1, 0)`;
  const ratios = [
    ...[30, 120].map((length) => [
      `return${length}`,
      formatRatio(`close / oldest(close, ${scaleWindow(length)})`, "0.5, 2", 1),
    ]),
    ...[
      [15, 500],
      [200, 2000],
    ].map(([fast, slow]) => [
      `volatility${fast}`,
      formatRatio(`${formatDeviation(fast)} / ${formatDeviation(slow)}`, "0, 5", 0.2),
    ]),
    ...EMAS.map(([span, minCloses]) => [
      `ema${span}`,
      formatRatio(`truncatedEma(close, ${scaleWindow(span)}) / close`, "0.5, 2", 1, minCloses),
    ]),
  ];
  const definitions: NamedExpressions = [
    // The means are of float32 values. Veltkamp's splitting rounds each ratio to 24 bits.
    ...ratios.flatMap(([name, text]) => [
      [`$${name}Exact`, text] as const,
      [`$${name}`, `$${name}Exact * ${SPLITTER} - ($${name}Exact * ${SPLITTER} - $${name}Exact)`] as const,
    ]),
    ["$step", "crossCumulativeMean(1)"],
    ["$followsGap", "fillMissing(diff($step), $step) > 1"],
  ];
  const features: NamedExpressions = [
    ["assetId", "$assetId"],
    ...ratios.map(([name]) => [name, `$${name}`] as const),
    ...ratios.map(([name]) => [`mean_${name}`, `fillMissing(crossMean($${name}, $weight > 0), $${name})`] as const),
  ];
  // After an absence the official label is the plain return, until the gap has left the beta window.
  const family = target === "net" && betaWindow > 2 ? `max($followsGap, ${betaWindow - 2}, 1)` : "0";
  const minWarmup = Math.max(window, target === "net" ? betaWindow : 0, EMAS.at(-1)![1]);
  return { definitions, features, scale: "1", family, minWarmup };
}

/** The official target is scored. The Beta family learns it with gaps filled, and the Zero family learns the plain return. */
export function computePublishedTargets(panel: Panel, settings: ReturnsSettings): Targets {
  const { horizon, delay, betaWindow } = settings;
  // A missing return counts as 0 in the market, and any gap in the window makes beta 0.
  const definitions: NamedExpressions = [
    ["$return", `cumulativeSum(1) > ${horizon + delay} ? ${formatHorizonReturn(settings)} : NaN`],
    ["$market", "crossMean(fillMissing($return), $weight)"],
    ["$beta", `fillMissing(sum($return * $market, ${betaWindow}) / sum($market * $market, ${betaWindow}))`],
  ];
  const official = ["official", "$return - $beta * $market"] as const;
  const [plain, target] = computeLabels(panel, settings, definitions, [["plain", "$return"], official], {
    isDense: true,
  });
  if (settings.target === "raw") return { target: plain, labels: [plain] };
  const { times, interval, assets, assetIndices } = panel;
  const gridSteps = new Int32Array(times.length);
  for (let step = 1; step < times.length; step++) {
    gridSteps[step] = Math.min(
      2 ** 30,
      gridSteps[step - 1] + Math.max(1, Math.round((times[step] - times[step - 1]) / interval)),
    );
  }
  if ((gridSteps.at(-1)! + 1) * assets.length === assetIndices.length) return { target, labels: [target, plain] };
  const [filled] = computeLabels(panel, settings, definitions, [official], {
    gridSteps,
    isDense: true,
    fillsForward: true,
  });
  return { target, labels: [filled, plain] };
}
