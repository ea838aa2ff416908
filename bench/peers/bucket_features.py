"""The published book and trade features in plain, vectorised pandas: a peer for speed, and an oracle."""

import time

import numpy as np
import pandas as pd
from bridge import read_request, send_reply

KEYS = ["stock_id", "time_id"]
QUOTED = ["bid_price1", "ask_price1", "bid_price2", "ask_price2"]
LEVELS = ["wap1", "wap2", "wap_balance", "price_spread", "bid_spread", "ask_spread", "total_volume", "volume_imbalance"]


def compute_window_features(rows, source, length, prices, statistics):
    """`prices` maps the name of each series of returns to its column."""
    returns = np.log(rows[list(prices.values())]).groupby([rows[key] for key in KEYS]).diff()
    for name, column in prices.items():
        rows[name] = returns[column]
        rows[f"{name}_square"] = returns[column] ** 2
    aggregations = statistics | {f"{name}_square": ["sum"] for name in prices}
    parts = []
    for w in range(4):
        groups = rows[rows.seconds_in_bucket >= w * length / 4].groupby(KEYS)
        part = groups.agg(aggregations)
        part.columns = [
            f"{name}.{statistic}".replace("_square.sum", ".rv").replace(".std", ".sd") for name, statistic in part
        ]
        for name in prices:
            part[f"{name}.rv"] = np.sqrt(part[f"{name}.rv"])
        parts.append(part.assign(count=groups.size()).add_prefix(f"{source}.").add_suffix(f".{w}"))
    return pd.concat(parts, axis=1)


def compute_book_features(b, length):
    for k in "12":
        bid, ask = b[f"bid_size{k}"], b[f"ask_size{k}"]
        b[f"wap{k}"] = (b[f"bid_price{k}"] * ask + b[f"ask_price{k}"] * bid) / (bid + ask)
    b["wap_balance"] = (b.wap1 - b.wap2).abs()
    b["price_spread"] = (b.ask_price1 - b.bid_price1) / ((b.ask_price1 + b.bid_price1) / 2)
    b["bid_spread"] = b.bid_price1 - b.bid_price2
    b["ask_spread"] = b.ask_price1 - b.ask_price2
    b["total_volume"] = b.ask_size1 + b.ask_size2 + b.bid_size1 + b.bid_size2
    b["volume_imbalance"] = (b.ask_size1 + b.ask_size2 - b.bid_size1 - b.bid_size2).abs()
    prices = {"return": "wap1", "wap2_return": "wap2"} | {f"{name}_return": name for name in QUOTED}
    features = compute_window_features(
        b, "book", length, prices, {name: ["sum", "mean", "std"] for name in [*prices, *LEVELS]}
    )
    quotes = b.melt(KEYS, QUOTED).drop(columns="variable").drop_duplicates().sort_values([*KEYS, "value"])
    quotes["gap"] = quotes.groupby(KEYS).value.diff()
    return features.assign(**{"book.tick": quotes[quotes.gap >= 1e-7 * quotes.value].groupby(KEYS).gap.min()})


def compute_trade_features(trades, length):
    statistics = {"size": ["sum"]} | ({"order_count": ["mean"]} if "order_count" in trades else {})
    return compute_window_features(trades, "trades", length, {"return": "price"}, statistics)


job = read_request()
length = job["bucket"]
tables = {source: pd.DataFrame(job[source]).astype(float) for source in ("book", "trades") if source in job}
for table in tables.values():
    if "timestamp" in table:
        table["time_id"] = table.timestamp // (1000 * length) * (1000 * length)
        table["seconds_in_bucket"] = (table.timestamp - table.time_id) / 1000
    table[KEYS] = table.reindex(columns=KEYS, fill_value=0).astype(np.int64)

start = time.perf_counter()
parts = [
    (compute_book_features if source == "book" else compute_trade_features)(table, length)
    for source, table in tables.items()
]
features = pd.concat(parts, axis=1)
ms = (time.perf_counter() - start) * 1000
first = features.swaplevel().sort_index().head(job.get("rows", len(features)))
send_reply({"ms": ms, "version": pd.__version__, "features": {name: first[name].to_numpy() for name in first}})
