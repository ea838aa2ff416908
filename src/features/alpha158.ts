const WINDOWS = [5, 10, 20, 30, 60];

/**
 * Returns the 158 features of qlib's Alpha158 set, under qlib's names. Unlike in qlib, a window must be full, a zero
 * denominator gives NaN, and VWAP is the typical price.
 * @returns A new record of expressions by name. They read `open`, `high`, `low`, `close` and `volume`.
 */
export function getAlpha158Expressions(): Record<string, string> {
  const features: Record<string, string> = { KLEN: "(high - low) / open" };
  const candleParts = {
    KMID: "close - open",
    KUP: "high - greatest(open, close)",
    KLOW: "least(open, close) - low",
    KSFT: "2 * close - high - low",
  };
  for (const [name, part] of Object.entries(candleParts)) {
    features[name] = `(${part}) / open`;
    features[`${name}2`] = `(${part}) / (high - low)`;
  }
  Object.assign(features, {
    OPEN0: "open / close",
    HIGH0: "high / close",
    LOW0: "low / close",
    VWAP0: "typicalPrice() / close",
  });
  const tradedMove = "abs(close / lag(close) - 1) * volume";
  // Features multiply by a reciprocal that they share, which is faster than one division each.
  for (const n of WINDOWS) {
    const group: Record<string, string> = {
      ROC: `lag(close, ${n}) * (1 / close)`,
      MA: `mean(close, ${n}) * (1 / close)`,
      STD: `std(close, ${n}) * (1 / close)`,
      BETA: `slope(close, ${n}) * (1 / close)`,
      RSQR: `rsquared(close, ${n})`,
      RESI: `residual(close, ${n}) * (1 / close)`,
      MAX: `max(high, ${n}) * (1 / close)`,
      MIN: `min(low, ${n}) * (1 / close)`,
      QTLU: `quantile(close, ${n}, 0.8) * (1 / close)`,
      QTLD: `quantile(close, ${n}, 0.2) * (1 / close)`,
      RANK: `rank(close, ${n}) * (1 / ${n})`,
      RSV: `(close - min(low, ${n})) / (max(high, ${n}) - min(low, ${n}))`,
      IMAX: `argmax(high, ${n}) * (1 / ${n})`,
      IMIN: `argmin(low, ${n}) * (1 / ${n})`,
      IMXD: `(argmax(high, ${n}) - argmin(low, ${n})) * (1 / ${n})`,
      CORR: `corr(close, log(volume + 1), ${n})`,
      CORD: `corr(close / lag(close), log(volume / lag(volume) + 1), ${n})`,
      CNTP: `sum(diff(close) > 0, ${n}) * (1 / ${n})`,
      CNTN: `sum(diff(close) < 0, ${n}) * (1 / ${n})`,
      CNTD: `(sum(diff(close) > 0, ${n}) - sum(diff(close) < 0, ${n})) * (1 / ${n})`,
      VMA: `mean(volume, ${n}) * (1 / volume)`,
      VSTD: `std(volume, ${n}) * (1 / volume)`,
      WVMA: `std(${tradedMove}, ${n}) / mean(${tradedMove}, ${n})`,
    };
    for (const [prefix, field] of Object.entries({ SUM: "close", VSUM: "volume" })) {
      const gains = `sum(greatest(diff(${field}), 0), ${n})`;
      const losses = `sum(greatest(-diff(${field}), 0), ${n})`;
      group[`${prefix}P`] = `${gains} * (1 / (${gains} + ${losses}))`;
      group[`${prefix}N`] = `${losses} * (1 / (${gains} + ${losses}))`;
      group[`${prefix}D`] = `(${gains} - ${losses}) * (1 / (${gains} + ${losses}))`;
    }
    for (const [name, expression] of Object.entries(group)) features[name + n] = expression;
  }
  return features;
}
