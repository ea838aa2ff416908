// The input columns of books, trades and bars, and the measures that are computed for each bucket of them.

/** In order of priority: the first that is present supplies the price whose volatility is forecast. */
export const SOURCES = ["book", "trades", "bars"] as const;
export type MarketDataKind = (typeof SOURCES)[number];

export interface Field {
  /** The canonical column name, then its aliases. */
  names: readonly string[];
  kind: "price" | "amount";
  /** The value of every row if the column is absent. A field without one is required. */
  defaultValue?: number;
}

export const FIELDS: Readonly<Record<MarketDataKind, readonly Field[]>> = {
  book: [
    { names: ["bid_price1", "bid_price", "best_bid_price", "bid"], kind: "price" },
    { names: ["ask_price1", "ask_price", "best_ask_price", "ask"], kind: "price" },
    { names: ["bid_price2"], kind: "price", defaultValue: NaN },
    { names: ["ask_price2"], kind: "price", defaultValue: NaN },
    { names: ["bid_size1", "bid_size", "best_bid_qty", "bid_amount"], kind: "amount" },
    { names: ["ask_size1", "ask_size", "best_ask_qty", "ask_amount"], kind: "amount" },
    { names: ["bid_size2"], kind: "amount", defaultValue: 0 },
    { names: ["ask_size2"], kind: "amount", defaultValue: 0 },
  ],
  trades: [
    { names: ["price"], kind: "price" },
    { names: ["size", "qty", "quantity", "amount", "volume"], kind: "amount", defaultValue: NaN },
    { names: ["order_count"], kind: "amount", defaultValue: NaN },
  ],
  bars: [{ names: ["close"], kind: "price" }],
};

/** Window w starts w quarters into the bucket and ends with it. */
export const WINDOWS = [0, 1, 2, 3] as const;

/** In the order of the bits of `computeWindowStatistics`' mask, and of its output. */
export const STATISTICS = ["count", "sum", "rv", "mean", "sd"] as const;
/** In the order of `computePathStatistics`' output. */
export const PATH_STATISTICS = ["path", "jump", "moves", "range", "sparse"] as const;
/** In the order of `computeQuoteSeries`' output. */
const QUOTE_SERIES = [
  "wap1",
  "wap2",
  "wap_balance",
  "price_spread",
  "bid_spread",
  "ask_spread",
  "total_volume",
  "volume_imbalance",
];

/** `column` indexes the source's fields followed by QUOTE_SERIES. A series with "rv" is that column's log returns. */
type SeriesDefinition = [name: string, column: number, statistics: readonly (typeof STATISTICS)[number][]];

/** Lists the series that are measured. The first is the returns of the source's main price. */
export function listSeries(source: MarketDataKind): SeriesDefinition[] {
  if (source === "book") {
    const wapColumn = FIELDS.book.length;
    const returnStatistics = STATISTICS.slice(1);
    return [
      ["return", wapColumn, STATISTICS],
      ["wap2_return", wapColumn + 1, returnStatistics],
      ...FIELDS.book.slice(0, 4).map(({ names }, k): SeriesDefinition => [`${names[0]}_return`, k, returnStatistics]),
      ...QUOTE_SERIES.map((name, k): SeriesDefinition => [name, wapColumn + k, ["sum", "mean", "sd"]]),
    ];
  }
  const series: SeriesDefinition[] = [
    ["return", 0, STATISTICS],
    ["price", 0, ["mean", "sd"]],
    ["size", 1, ["sum", "sd"]],
    ["order_count", 2, ["sum", "mean"]],
  ];
  return series.filter(([, column]) => column < FIELDS[source].length);
}

/** Lists the output columns of `measureBuckets`, such as `book.return.rv.0`. */
export function listMeasureNames(source: MarketDataKind): string[] {
  const windowed = listSeries(source).flatMap(([name, , statistics]) =>
    statistics.flatMap((statistic) =>
      WINDOWS.map((w) => (statistic === "count" ? `count.${w}` : `${name}.${statistic}.${w}`)),
    ),
  );
  return [...windowed, ...PATH_STATISTICS, "tick"].map((name) => `${source}.${name}`);
}
