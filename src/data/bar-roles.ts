// Second stage of column inference: assigns and validates the columns' roles from a sample of their values.
import { QuantwasmError } from "../core/errors.js";
import { formatTruncatedList, formatValue } from "../core/format.js";
import { type ColumnPlan, createMissingColumnError } from "./bar-columns.js";
import { inferFields, type PriceColumns } from "./bar-fields.js";
import { hasKey } from "./column-names.js";
import {
  classifyColumn,
  computeDistance,
  computeViolationFraction,
  findPriceSet,
  isHighLowPair,
  isInRange,
  type Sample,
  testContinuity,
} from "./price-statistics.js";

export interface ColumnRoles {
  /** One column, or one for each asset if `wide`. */
  readonly closes: readonly string[];
  readonly wide: boolean;
  /** The column of each field. Empty if `wide`. */
  readonly fields: ReadonlyMap<string, string>;
  /** The column of ask prices, if each close is the mean of it and `closes[0]`. */
  readonly ask?: string;
  /** Whether a row has a single price, so that it may be a trade or a quote. */
  readonly hasSinglePrice?: boolean;
  /** Columns that were excluded, and why. */
  readonly excluded?: { readonly names: readonly string[]; readonly reason: string };
}

const RANGE_ROLES = ["open", "high", "low"];
/** Minimum `PriceSet` z-scores to assign unnamed columns, to override names or positions, and among many columns. */
const Z_SCORES = { decide: 2, override: 3, manyColumns: 4 };
const MAX_BAR_PRICE_COLUMNS = 6;
const CALENDAR_KEYS = "id year quarter month week day weekday hour minute";
/** Keys that mark a table as one asset's bars or quotes, unless it has many columns of upper-case tickers. */
const BAR_KEYS = "high hi bid ask";
const TICKER = /^[A-Z]+([-./][A-Z]+)?$|^[A-Z]+[-_/]?(USD|EUR|BTC)/;
/** RSI is also a ticker, but the indicator changes by more than this fraction per bar. */
const MIN_RSI_CHANGE = 0.04;
const INDICATOR_NAME =
  /(^|[^a-z])(rsi|[sewh]ma|ma(?=_?\d)|(?<=_)ma|macd|atr|adx|cci|mfi|obv|vwap|bb[ulm]?|stoch|signal|returns?|volatility|zscore)(?![a-z])/i;

/** `sample` holds the numeric columns of `plan` that have at least one value. */
export function assignRoles(plan: ColumnPlan, sample: Sample): ColumnRoles {
  if (!plan.fields.size) return plan.hasNames ? inferNamedRoles(plan, sample) : inferHeaderlessRoles(plan, sample);
  const fields = new Map(plan.fields);
  const isEmpty = (field: string) => !sample.columns.has(fields.get(field)!);
  if (isEmpty("close") && !isEmpty("unadjusted_close")) {
    fields.set("close", fields.get("unadjusted_close")!).delete("unadjusted_close");
  }
  for (const [field, name] of fields)
    if (field !== "close" && plan.types.has(name) && isEmpty(field)) fields.delete(field);
  if (fields.get("bid") === fields.get("close"))
    return { ...createRoles(fields), ask: fields.get("ask"), hasSinglePrice: true };
  return isEmpty("close") ? createRoles(fields) : validateNamedRoles(plan, sample, fields);
}

function createRoles(fields: ReadonlyMap<string, string>): ColumnRoles {
  return { closes: [fields.get("close")!], wide: false, fields };
}

/** Returns the columns of `sample` that may be one of a bar's four prices. */
function listPriceCandidates(sample: Sample): string[] {
  return [...sample.columns.keys()].filter((name) => classifyColumn(sample, name) !== "noise");
}

/** Handles a table whose close is named. */
function validateNamedRoles(plan: ColumnPlan, sample: Sample, fields: Map<string, string>): ColumnRoles {
  const close = fields.get("unadjusted_close") ?? fields.get("close")!;
  const [open, high, low] = RANGE_ROLES.map((role) => fields.get(role));
  const hasRange = high !== undefined && low !== undefined;
  const isCloseInRange = hasRange && isInRange(sample, low, close, high);
  const isOpenInRange = hasRange && isInRange(sample, low, open ?? low, high);
  const isReversed = open !== undefined && testContinuity(sample, [open, close], [close, open]) >= Z_SCORES.override;
  if (isCloseInRange && isOpenInRange && !isReversed && open !== undefined) return createRoles(fields);

  const prices = findPriceSet(sample, listPriceCandidates(sample));
  if (!hasRange && prices?.close === close && prices.zScore >= Z_SCORES.decide) {
    const inferred = inferFields(plan, sample, prices);
    inferred.delete(fields.get("close")!);
    if (fields.has("unadjusted_close")) inferred.set("unadjusted_close", close);
    return createRoles(inferred.set("close", fields.get("close")!));
  }
  const isMisnamed =
    prices && prices.zScore >= Z_SCORES.override && [prices.open, prices.high, prices.low].includes(close);
  if (!plan.isCloseExplicit && (isMisnamed || (hasRange && !isCloseInRange && !isOpenInRange))) {
    const evidence = prices?.zScore
      ? `, by which the close is ${formatValue(prices.close)} and the high ${formatValue(prices.high)}`
      : "";
    const message = `${plan.source}: the column names contradict the values${evidence}. Correct the header, or name the close with \`closeColumn\`.`;
    throw new QuantwasmError("AMBIGUOUS_COLUMN", message, { option: "closeColumn", location: plan.source });
  }
  const hasSinglePrice = !hasRange && (!plan.hasNames || hasKey(close, "price last lastprice"));
  if (!hasRange || isCloseInRange) return { ...createRoles(fields), hasSinglePrice };
  if (!plan.isCloseExplicit && classifyColumn(sample, close) === "noise" && classifyColumn(sample, high) === "price") {
    throw createMissingColumnError(plan, "close", `: the values of ${formatValue(close)} are not prices`);
  }
  // The closes are on another scale, as adjusted closes are, so the other prices cannot be combined with them.
  for (const role of RANGE_ROLES) fields.delete(role);
  return excludeRange(sample, fields, [open, high, low]);
}

/** Reports the columns `names` as excluded, unless they are constant placeholders. */
function excludeRange(
  sample: Sample,
  fields: ColumnRoles["fields"],
  names: readonly (string | undefined)[],
): ColumnRoles {
  const varyingNames = names.filter(
    (name): name is string => sample.columns.has(name!) && computeDistance(sample, name!, name!) > 0,
  );
  return {
    ...createRoles(fields),
    excluded: { names: varyingNames, reason: "the closes are not between the lows and the highs" },
  };
}

function createAmbiguityError({ source, hasNames }: ColumnPlan, names: readonly string[]): QuantwasmError {
  const message =
    `${source} has no ${hasNames ? "column named as the close" : "header"}, and the values do not show which of ${formatTruncatedList(names)} is the close. ` +
    `Give its ${hasNames ? "name" : "number"} with \`closeColumn\`, and that of a column of assets with \`symbolColumn\`.`;
  return new QuantwasmError("AMBIGUOUS_COLUMN", message, { option: "closeColumn", location: source });
}

/** Handles a table with a header but no named close: one asset's bars in another language, or a wide table. */
function inferNamedRoles(plan: ColumnPlan, sample: Sample): ColumnRoles {
  const names = [...sample.columns.keys()];
  const classes = new Map(names.map((name) => [name, classifyColumn(sample, name)]));
  const candidates = names.filter((name) => classes.get(name) !== "noise");
  const priceNames = names.filter((name) => classes.get(name) === "price");
  const prices = findOneAsset(plan, sample, candidates, priceNames);
  if (prices) return createRoles(inferFields(plan, sample, prices));

  // A constant column with a ticker's spelling is a pegged or halted asset. If no column is a random walk, constant
  // and smooth columns are taken as simulated prices.
  const isFlatAsset = (name: string) => /^[A-Z][^a-z]*$/.test(name) && !computeDistance(sample, name, name);
  const isAsset = (name: string) =>
    classes.get(name) === "price" || ((!priceNames.length || isFlatAsset(name)) && !hasKey(name, CALENDAR_KEYS));
  const assets = candidates.filter((name) => isAsset(name) && !isIndicator(sample, name));
  if (plan.symbol !== undefined) {
    if (assets.length === 1) return createRoles(inferFields(plan, sample, { close: assets[0] }));
    throw assets.length ? createAmbiguityError(plan, assets) : createMissingColumnError(plan, "close");
  }
  const isOneAsset = assets.length < 2 || assets.some((name) => hasKey(name, "open low"));
  const hasBarField =
    !(assets.length > MAX_BAR_PRICE_COLUMNS && assets.every((name) => !/[a-z]/.test(name))) &&
    names.some((name) => hasKey(name, isOneAsset ? `${BAR_KEYS} vol volume` : BAR_KEYS));
  if (hasBarField || (!assets.length && names.length))
    throw createMissingColumnError(plan, "close", " under a usual name");
  const excluded = {
    names: [...new Set(names).difference(new Set(assets))],
    reason: "the values do not move like prices",
  };
  return { closes: [...assets, ...sample.emptyNames], wide: true, fields: new Map(), excluded };
}

/** Returns the prices of one asset among `candidates`, if there are any. Throws if they do not determine the close. */
function findOneAsset(
  plan: ColumnPlan,
  sample: Sample,
  candidates: string[],
  priceNames: string[],
): PriceColumns | undefined {
  const prices = findPriceSet(sample, candidates);
  const hasFewPrices = priceNames.length <= MAX_BAR_PRICE_COLUMNS;
  if (prices && prices.zScore >= (hasFewPrices ? Z_SCORES.decide : Z_SCORES.manyColumns)) {
    const remaining = candidates.filter((name) => !Object.values(prices).includes(name));
    const second = findPriceSet(sample, remaining);
    if (second && second.zScore >= Z_SCORES.decide) throw createAmbiguityError(plan, [prices.close, second.close]);
    return prices;
  }
  if (prices && hasFewPrices) {
    if (prices.open !== undefined) throw createAmbiguityError(plan, [prices.open, prices.close]);
    const names = formatTruncatedList([prices.close, prices.high, prices.low]);
    throw createMissingColumnError(plan, "close", `: ${names} are three of one asset's four prices`);
  }
  if (priceNames.length !== 2) return undefined;
  for (const [open, close] of [priceNames, priceNames.toReversed()]) {
    const isContinuous = computeDistance(sample, close, open) < 0.5 * computeDistance(sample, close, close);
    if (isContinuous && testContinuity(sample, [close, open], [open, close]) >= Z_SCORES.override)
      return { open, close };
  }
  if (!isHighLowPair(sample, priceNames)) return undefined;
  throw createMissingColumnError(plan, "close", `: ${formatTruncatedList(priceNames)} are one asset's highs and lows`);
}

/** Recognizes indicators by name, since an oscillator's values need many rows. EMA.TO and ATR-USD are tickers. */
function isIndicator(sample: Sample, name: string): boolean {
  if (name === "RSI") return computeDistance(sample, name, name) > MIN_RSI_CHANGE;
  return /volume|^vol$/i.test(name) || (INDICATOR_NAME.test(name) && !TICKER.test(name));
}

/** Handles a table without a header. ccxt's column order applies unless the values contradict it. */
function inferHeaderlessRoles(plan: ColumnPlan, sample: Sample): ColumnRoles {
  const isNumeric = (name: string) => sample.columns.has(name) || sample.emptyNames.includes(name);
  const names = plan.names.filter((name) => /^column_\d+$/.test(name) && isNumeric(name));
  if (names.length === 1) return { ...createRoles(new Map([["close", names[0]]])), hasSinglePrice: true };
  const [open, high, low, close] = names;
  const isPositional = close !== undefined && plan.names.indexOf(plan.time) < plan.names.indexOf(open);
  const hasAllPrices = isPositional && [open, high, low, close].every((name) => sample.columns.has(name));
  // A volume may also bound every price, but changes far more.
  const hasRange =
    hasAllPrices && ![high, low].some((name) => computeDistance(sample, name, name) > getNearDistance(sample, close));
  const isOpenInRange = hasRange && isInRange(sample, low, open, high);
  const isCloseInRange = hasRange && isInRange(sample, low, close, high);
  const isConsistent = isOpenInRange && isCloseInRange;
  const createPositionalRoles = () => createRoles(inferFields(plan, sample, { open, high, low, close }));
  if (isConsistent && testContinuity(sample, [open, close], [close, open]) < Z_SCORES.override)
    return createPositionalRoles();

  const prices = findPriceSet(sample, listPriceCandidates(sample));
  if (prices && prices.zScore >= Z_SCORES.decide) return createRoles(inferFields(plan, sample, prices));
  if (isConsistent || (isCloseInRange && prices?.open === undefined)) return createPositionalRoles();
  // The first three columns are placeholders, or are on another scale than the closes.
  const isSeparateClose = isPositional && (isOpenInRange || !sample.columns.has(high)) && prices?.open === undefined;
  if (isSeparateClose && (!sample.columns.has(close) || classifyColumn(sample, close) !== "noise")) {
    return excludeRange(sample, new Map([["close", close]]), [open, high, low]);
  }
  const roles = inferTickRoles(
    sample,
    names.filter((name) => sample.columns.has(name)),
  );
  if (!roles) throw createAmbiguityError(plan, names);
  return { ...roles, hasSinglePrice: true };
}

/** Returns the largest mean relative distance from column `name` at which another price is of the same asset. */
function getNearDistance(sample: Sample, name: string): number {
  return 0.02 + 3 * computeDistance(sample, name, name);
}

/** Recognizes trades (optional ids, a price and a size) and quotes (a bid and an ask) among the columns `names`. */
function inferTickRoles(sample: Sample, names: readonly string[]): ColumnRoles | undefined {
  const priceNames = names.filter((name) => classifyColumn(sample, name) === "price");
  const [price, ask] = priceNames.length || names.length !== 2 ? priceNames : names;
  if (price === undefined || !sample.laterRows.length) return undefined;
  const nearNames = names.filter(
    (name) => name !== price && computeDistance(sample, price, name) < getNearDistance(sample, price),
  );
  const fields = new Map([["close", price]]);
  if (nearNames.length === 1 && nearNames[0] === ask && !computeViolationFraction(sample, price, price, ask)) {
    return { ...createRoles(fields.set("bid", price).set("ask", ask)), ask };
  }
  const index = names.indexOf(price);
  if (nearNames.length || names.slice(0, index).some((name) => classifyColumn(sample, name) !== "counter"))
    return undefined;
  return createRoles(index + 1 < names.length ? fields.set("volume", names[index + 1]) : fields);
}
