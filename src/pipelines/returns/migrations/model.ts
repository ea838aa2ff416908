// Converts a model of format version 1, which did not hold its features, by adding them as expressions.
import * as v from "valibot";
import { integerSchema, nonNegativeSchema, positiveSchema } from "../../../core/options.js";
import { defineMigration } from "../../../core/serialization.js";
import { DAY } from "../../../data/time.js";
import {
  countMarketAssets,
  createWindowScaler,
  type ExpressionSettings,
  type ModelExpressions,
  RETURN,
  requireBars,
} from "../expressions.js";
import { MAX_HORIZON, MAX_WINDOW, MIN_WINDOW } from "../options.js";
import { createPublishedExpressions } from "../presets/published-features.js";

/** Version 1 recorded only whether its bars had any gap. Such a model accepts one as long as an exchange's longest holiday. */
const MAX_GAP = 12 * DAY;
/** The windows of version 1's default preset, at a `window` of FULL_WINDOW. */
const FULL_WINDOW = 1440;
const MOVE_WINDOWS = [1, 2, 5, 15, 30, 60, 120, 240, 720, 1440];
export const VARIANCE_WINDOWS = [1, 15, 5, 60];

export function createModelMigration() {
  const settingsSchema = v.looseObject({
    preset: v.picklist(["default", "published"]),
    target: v.picklist(["net", "raw"]),
    horizon: integerSchema(1, MAX_HORIZON),
    window: integerSchema(MIN_WINDOW, MAX_WINDOW),
    betaWindow: integerSchema(2, MAX_WINDOW),
    market: v.array(nonNegativeSchema),
    interval: positiveSchema,
    closures: v.boolean(),
  });
  return defineMigration(
    v.looseObject({ settings: settingsSchema }),
    ({ settings: { closures, ...settings }, ...body }) => {
      const { interval } = settings;
      const calendar = { interval, closures: [], maxIdleGap: Math.max(interval, closures ? MAX_GAP : 0) };
      return {
        ...body,
        settings: {
          ...settings,
          delay: 1,
          calendar,
          excludedAssets: [],
          trainingEnd: null,
          ...createVersion1Expressions(settings),
        },
      };
    },
  );
}

export function createVersion1Expressions(
  settings: Pick<ExpressionSettings, "preset" | "target" | "horizon" | "window" | "betaWindow" | "market">,
): { warmup: number; expressions: ModelExpressions } {
  if (settings.preset === "published") {
    const { minWarmup, ...expressions } = createPublishedExpressions(settings);
    return { warmup: minWarmup, expressions };
  }
  const { window, horizon, target } = settings;
  const scaleWindow = createWindowScaler(FULL_WINDOW, window, 1);
  const formatSum = (name: string, length: number) => `sum(${name}, ${scaleWindow(length)}, 1)`;
  const formatMean = (formatVariance: (length: number) => string, length: number) =>
    `greatest(${formatVariance(length)}, 0) / ${scaleWindow(length)}`;
  const formatDeviation = (formatVariance: (length: number) => string) =>
    `sqrt((${formatMean(formatVariance, FULL_WINDOW)} + ${formatMean(formatVariance, 120)}) / 2)`;
  const formatMarketVariance = (length: number) => formatSum("$marketSquared", length);
  const formatRelativeVariance = (length: number) =>
    `${formatSum("$ownSquared", length)} - 2 * ${formatSum("$product", length)} + ${formatMarketVariance(length)}`;
  const formatLabelVariance = (length: number) =>
    formatSum("$ownSquared", length) +
    (target === "net"
      ? ` - divideOrZero(${formatSum("$product", length)} * ${formatSum("$product", length)}, ${formatMarketVariance(length)})`
      : "");
  // Version 1 divided by zero as IEEE 754 does, so that a non-zero numerator reached the limit.
  const formatRatio = (numerator: string, denominator: string, offset: number, limit: number) =>
    `fillMissing(clip((${numerator}) / (${denominator}) - ${offset}, -${limit}, ${limit}), ${limit} * sign(${numerator}))`;
  const formatScore = (name: string, deviation: string, length: number) =>
    formatRatio(formatSum(name, length), `${deviation} * sqrt(${scaleWindow(length)})`, 0, 2);

  const definitions = Object.entries({
    $own: `fillMissing(${RETURN})`,
    $step: "crossCumulativeMean(1)",
    $index: "crossCumulativeMean(diff($step) == 1 ? $own : NaN, $weight)",
    $market: countMarketAssets(settings) > 1 ? "fillMissing(diff($index))" : "0 * $own",
    $ownSquared: "$own * $own",
    $product: "$own * $market",
    $marketSquared: "$market * $market",
    $relative: "$own - $market",
    $moveDeviation: formatDeviation(formatRelativeVariance),
    ...Object.fromEntries(
      VARIANCE_WINDOWS.map((length) => [
        `$energy${length}`,
        `${formatSum("$relative", length)} * ${formatSum("$relative", length)}`,
      ]),
    ),
  });
  const features: [string, string][] = [
    ...MOVE_WINDOWS.map((length): [string, string] => [
      `move${length}`,
      formatScore("$relative", "$moveDeviation", length),
    ]),
    ...[15, 60].map((length): [string, string] => [
      `market${length}`,
      formatScore("$market", formatDeviation(formatMarketVariance), length),
    ]),
  ];
  for (const [short, long] of [
    [1, 15],
    [5, 15],
    [15, 60],
  ]) {
    const trend = formatRatio(
      `${scaleWindow(short) / scaleWindow(long)} * ${formatSum(`$energy${long}`, FULL_WINDOW)}`,
      formatSum(`$energy${short}`, FULL_WINDOW),
      1,
      0.5,
    );
    features.push([`trend${short}to${long}`, trend]);
    for (const length of [15, 60])
      features.push([
        `trend${short}to${long}_move${length}`,
        `${trend} * ${formatScore("$relative", "$moveDeviation", length)}`,
      ]);
  }
  features.push([
    "volatilityRatio",
    formatRatio(formatMean(formatRelativeVariance, 120), formatMean(formatRelativeVariance, FULL_WINDOW), 1, 2),
  ]);
  const warmup = 1 + window + scaleWindow(60);
  const scale = requireBars(`${formatDeviation(formatLabelVariance)} * sqrt(${horizon})`, warmup);
  return { warmup, expressions: { definitions, features, scale, family: "0" } };
}
