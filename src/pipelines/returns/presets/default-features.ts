// The default features and label. Every feature is dimensionless and has a finite window, so one model serves all
// assets, and a stream needs a fixed number of bars to warm up. docs/returns.md describes them.
import type { Panel } from "../../../data/panel.js";
import {
  countMarketAssets,
  type ExpressionSettings,
  MIN_CROSS_SECTION,
  type NamedExpressions,
  RETURN,
} from "../expressions.js";
import { computeLabels, formatHorizonReturn } from "../labels.js";
import type { ReturnsSettings } from "../settings.js";
import type { Targets } from "./preset.js";

/** The windows that each group of features is computed over, in horizons. */
const WINDOW_SETS = { all: [0, 1 / 8, 1 / 3, 1, 2, 4, 12, Infinity], middle: [1, 4, 12], longest: [Infinity] };
/** The feature that the rule member is fitted on. */
export const TREND_FEATURE = "trend";

interface FeatureDefinition {
  windows: keyof typeof WINDOW_SETS;
  /** `N` stands for the feature's window, and `W` for the longest. */
  text: string;
  /** The fields that it reads besides the close. */
  fields?: readonly string[];
  /** Whether it is defined for a window of one bar, and whether it is informative at the longest. Default: both. */
  skips?: "shortest" | "longest";
  /** Whether it has a unit, so that it is comparable only across the assets of one time. */
  isCrossSectional?: boolean;
}

const RANGE = ["high", "low"];
const FEATURES: Readonly<Record<string, FeatureDefinition>> = {
  value: {
    windows: "all",
    skips: "longest",
    fields: ["volume"],
    text: "log(mean($value, N) / mean($value, W) + 0.05)",
  },
  range: { windows: "all", skips: "longest", fields: RANGE, text: "log(mean($range, N) / mean($range, W) + 0.05)" },
  closeLocation: {
    windows: "all",
    fields: [...RANGE, "volume"],
    text: "mean($closeLocation * volume, N) / mean(volume, N)",
  },
  takerFlow: {
    windows: "all",
    fields: ["volume", "taker_buy_volume"],
    text: "2 * mean(taker_buy_volume, N) / mean(volume, N) - 1",
  },
  position: {
    windows: "all",
    skips: "shortest",
    text: "(close - min($low, N)) / (max($high, N) - min($low, N)) - 0.5",
  },
  vwapDistance: {
    windows: "all",
    fields: [...RANGE, "volume"],
    text: "(close * mean(volume, N) / mean(typicalPrice() * volume, N) - 1) / ($totalDeviation * sqrt(N))",
  },
  volatility: { windows: "middle", text: "log(mean($squared, N) / mean($squared, W) + 0.01)" },
  skew: { windows: "middle", text: "mean($squared * $return, N) / (mean($squared, N) * sqrt(mean($squared, N)))" },
  maxReturn: { windows: "middle", text: "max($return, N) / $totalDeviation" },
  minReturn: { windows: "middle", text: "min($return, N) / $totalDeviation" },
  upFraction: { windows: "middle", text: "mean(sign($return), N)" },
  drawdown: { windows: "middle", text: "(close / max($high, N) - 1) / ($totalDeviation * sqrt(N))" },
  returnVolume: { windows: "middle", skips: "shortest", fields: ["volume"], text: "corr($return, volume, N)" },
  priceVolume: { windows: "middle", skips: "shortest", fields: ["volume"], text: "corr(close, volume, N)" },
  volumeVariation: {
    windows: "middle",
    skips: "shortest",
    fields: ["volume"],
    text: "std(volume, N) / mean(volume, N)",
  },
  gap: { windows: "middle", fields: ["open"], text: "sum(open / lag(close) - 1, N) / ($totalDeviation * sqrt(N))" },
  upperWick: {
    windows: "middle",
    fields: ["open", ...RANGE],
    text: "mean((high - greatest(open, close)) / close, N) / mean($range, N)",
  },
  lowerWick: {
    windows: "middle",
    fields: ["open", ...RANGE],
    text: "mean((least(open, close) - low) / close, N) / mean($range, N)",
  },
  rangeRatio: { windows: "middle", fields: RANGE, text: "log(mean($range, N) / sqrt(mean($squared, N)) + 0.05)" },
  funding: { windows: "middle", fields: ["funding"], text: "mean(fillMissing(funding), N) / $totalDeviation" },
  tradeSize: {
    windows: "middle",
    fields: ["volume", "trades"],
    text: "log(mean(volume, N) / mean(trades, N) * mean(trades, W) / mean(volume, W) + 0.05)",
  },
  autocorrelation: { windows: "longest", text: "mean($return * fillMissing(lag($return)), N) / mean($squared, N)" },
  risk: { windows: "longest", isCrossSectional: true, text: "log($deviation)" },
  beta: { windows: "longest", isCrossSectional: true, text: "$beta" },
  marketCorrelation: {
    windows: "longest",
    isCrossSectional: true,
    text: "$beta * sqrt(mean($market * $market, N)) / $totalDeviation",
  },
  size: { windows: "longest", isCrossSectional: true, fields: ["volume"], text: "log(mean($value, N))" },
  illiquidity: {
    windows: "longest",
    isCrossSectional: true,
    fields: ["volume"],
    text: "log($totalDeviation / mean($value, N))",
  },
};

export function createDefaultExpressions(
  settings: ExpressionSettings,
  fields: readonly string[],
  userFeatures: NamedExpressions,
) {
  const { horizon, window, target } = settings;
  const assetCount = countMarketAssets(settings);
  const isCrossSectional = target === "net" && assetCount >= MIN_CROSS_SECTION;
  const toWindows = (multiples: number[]) => [
    ...new Set(multiples.map((multiple) => Math.min(window, Math.max(1, Math.round(multiple * horizon))))),
  ];
  const substituteWindows = (text: string, length = window) =>
    text.replace(/\bN\b/g, String(length)).replace(/\bW\b/g, String(window));
  const standardize = (text: string) => `fillMissing(clip(crossZscore(${text}, $weight), -3, 3))`;
  const formatVariance = (length: number) =>
    `mean($squared, ${length}) - $beta * (2 * mean($return * $market, ${length}) - $beta * mean($market * $market, ${length}))`;
  const windows = toWindows(WINDOW_SETS.all);
  const hasRange = RANGE.every((field) => fields.includes(field));

  const definitions = Object.entries({
    $return: RETURN,
    $squared: "$return * $return",
    // A return across an absence spans many time steps, so it is not part of the market's.
    $stepReturn: "diff(crossCumulativeMean(1)) == 1 ? $return : NaN",
    $market: assetCount > 1 ? "fillMissing(crossMean($stepReturn, $weight)) + 0 * $return" : "0 * $return",
    $beta: target === "net" ? "fillMissing(mean($return * $market, W) / mean($market * $market, W), 1)" : "0",
    // The root mean of a slow and a fast variance of the return that is forecast.
    $deviation: `sqrt(greatest((${formatVariance(window)} + ${formatVariance(Math.min(window, Math.max(20, 4 * horizon)))}) / 2, 0))`,
    $totalDeviation: "sqrt(mean($squared, W))",
    $value: "close * volume",
    $high: hasRange ? "high" : "close",
    $low: hasRange ? "low" : "close",
    $range: "(high - low) / close",
    $closeLocation: "divideOrZero(2 * close - high - low, high - low)",
    ...Object.fromEntries(
      windows.map((length) => [
        `$move${length}`,
        `fillMissing(clip((sum($return, ${length}) - $beta * sum($market, ${length})) / ($deviation * sqrt(${length})), -3, 3))`,
      ]),
    ),
  }).map(([name, text]) => [name, substituteWindows(text)] as const);

  const trendWindows = windows.filter((length) => 4 * length >= horizon);
  const centerMove = (text: string) => (isCrossSectional ? `${text} - fillMissing(crossMean(${text}, $weight))` : text);
  const features: [string, string][] = [
    [
      TREND_FEATURE,
      centerMove(`(${(trendWindows.length ? trendWindows : windows).map((length) => `$move${length}`).join(" + ")})`),
    ],
    ...windows.map((length): [string, string] => [`move${length}`, centerMove(`$move${length}`)]),
  ];
  for (const length of assetCount > 1 ? toWindows(WINDOW_SETS.middle) : []) {
    features.push([
      `market${length}`,
      substituteWindows("fillMissing(clip(sum($market, N) / sqrt(N * mean($market * $market, W)), -3, 3))", length),
    ]);
  }
  for (const [name, definition] of Object.entries(FEATURES)) {
    if (
      definition.fields?.some((field) => !fields.includes(field)) ||
      (definition.isCrossSectional && !isCrossSectional)
    )
      continue;
    const skippedWindow = definition.skips && { shortest: 1, longest: window }[definition.skips];
    for (const length of toWindows(WINDOW_SETS[definition.windows]).filter((each) => each !== skippedWindow)) {
      const text = substituteWindows(definition.text, length);
      features.push([
        definition.windows === "longest" ? name : name + length,
        isCrossSectional ? standardize(text) : `clip(${text}, -6, 6)`,
      ]);
    }
  }
  const crossFeatures = isCrossSectional
    ? userFeatures.map(([name, text]) => [`${name} (across assets)`, standardize(`(${text})`)] as const)
    : [];
  return {
    definitions,
    features,
    userFeatures: [...userFeatures, ...crossFeatures],
    scale: `$deviation * sqrt(${horizon})`,
    family: "0",
  };
}

/** The net return subtracts the market's, times the beta that was known at the forecast. */
export function computeDefaultTargets(panel: Panel, settings: ReturnsSettings): Targets {
  const { horizon, delay, betaWindow } = settings;
  const minPeriods = Math.ceil(betaWindow / 8);
  const definitions = Object.entries({
    $horizonReturn: formatHorizonReturn(settings),
    $return: RETURN,
    $market: "crossMean($return, $weight) + 0 * $return",
    $beta: `fillMissing(sum($return * $market, ${betaWindow}, ${minPeriods}) / sum($market * $market, ${betaWindow}, ${minPeriods}), 1)`,
    $hasMarket: "crossCount($weight > 0 ? $horizonReturn : NaN) > 1",
  });
  const net = `$hasMarket ? $horizonReturn - lag($beta, ${horizon + delay}) * crossMean($horizonReturn, $weight) : NaN`;
  const labels = computeLabels(panel, settings, definitions, [
    ["target", settings.target === "net" ? net : "$horizonReturn"],
  ]);
  return { target: labels[0], labels };
}
