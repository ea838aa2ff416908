// Names the fields of a table whose price columns were identified by value or position.
import { type ColumnPlan, nameFields } from "./bar-columns.js";
import { classifyColumn, computeDistance, isInRange, type PriceSet, type Sample } from "./price-statistics.js";

export type PriceColumns = Partial<PriceSet> & { readonly close: string };

/** The columns of a Binance kline after the close. The close time and the last column are not fields. */
const KLINE_FIELDS = ["volume", "", "quote_volume", "trades", "taker_buy_volume", "taker_buy_quote_volume", ""];
const MIN_COLUMNS_WITH_FLAG = 8;
/** The search for a base and a quote volume is quadratic in the number of columns. */
const MAX_VOLUME_CANDIDATES = 8;

/** Returns the column of each field. */
export function inferFields(plan: ColumnPlan, sample: Sample, prices: PriceColumns): Map<string, string> {
  const { open, high, low, close } = prices;
  const names = [...sample.columns.keys()];
  const others = names.filter((name) => ![open, high, low, close].includes(name));
  const fields = nameFields(plan.hasNames ? others : [], close, plan.source);
  const assignField = (field: string, name?: string) => {
    if (name === undefined) return;
    fields.delete(name);
    fields.set(field, name);
  };
  for (const [role, name] of Object.entries({ open, high, low })) assignField(role, name);
  const positions = plan.hasNames ? [] : plan.names.filter((name) => /^column_\d+$/.test(name));
  if (close === positions[4] && positions.length === 5 + KLINE_FIELDS.length) {
    for (const [index, field] of KLINE_FIELDS.entries()) if (field) assignField(field, positions[5 + index]);
    return fields;
  }
  if (!plan.hasNames) for (const name of others) fields.set(name, name);
  if (high === undefined || low === undefined || fields.has("volume")) return fields;

  // OKX and Gate end a row with a flag that is false while the bar is forming.
  const lastName = others.at(-1)!;
  const lastValues = sample.columns.get(lastName);
  const isFlag = positions.length >= MIN_COLUMNS_WITH_FLAG && lastValues?.subarray(0, -1).every((flag) => flag === 1);
  if (isFlag) assignField("confirm", others.pop());

  const isPrice = (name: string) => computeDistance(sample, close, name) < 3 * computeDistance(sample, low, high);
  const amounts = others.filter((name) => !isPrice(name) && !sample.columns.get(name)!.some((value) => value < 0));
  const [base, quote] = findVolumePair(sample, amounts.slice(0, MAX_VOLUME_CANDIDATES), low, high) ?? [];
  const trailing = (plan.hasNames || others.length > 1 ? amounts : others).find(
    (name) => names.indexOf(name) > names.indexOf(close),
  );
  assignField("volume", base ?? trailing ?? amounts.find((name) => classifyColumn(sample, name) === "noise"));
  assignField("quote_volume", quote);
  // Kraken ends a row with the number of trades.
  if (!plan.hasNames && !quote && fields.has(lastName) && lastValues!.every(Number.isInteger))
    assignField("trades", lastName);
  return fields;
}

/** Returns a base and a quote volume among `names`: two columns whose ratio lies between `low` and `high`. */
function findVolumePair(sample: Sample, names: readonly string[], low: string, high: string): string[] | undefined {
  const pairs = names.flatMap((base) => names.filter((quote) => quote !== base).map((quote) => [base, quote]));
  return pairs.find(([base, quote]) => {
    const baseVolumes = sample.columns.get(base)!;
    const ratios = sample.columns.get(quote)!.map((value, row) => value / baseVolumes[row]);
    const columns = new Map(sample.columns).set(quote, ratios);
    return ratios.some((ratio) => ratio > 0) && isInRange({ ...sample, columns }, low, quote, high);
  });
}
