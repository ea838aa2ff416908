"""A trades-only subset of the published volatility method in pandas, scikit-learn and LightGBM: a peer for speed.

usage: realized_volatility.py DIR

Fits on train.csv. Prints one JSON line: seconds per stage and each predictor's RMSPE on test.csv.
"""

import json
import sys
import time
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import minmax_scale

KEYS = ["stock_id", "time_id"]
BOOSTING = dict(
    objective="l2",
    num_leaves=64,
    learning_rate=0.05,
    min_data_in_leaf=200,
    feature_fraction=0.5,
    num_threads=1,
    verbose=-1,
)


def compute_bucket_features(trades):
    trades["square"] = np.log(trades.price.astype(float)).groupby([trades.stock_id, trades.time_id]).diff() ** 2
    parts = []
    for second in (0, 75, 150, 225):
        part = (
            trades[trades.seconds_in_bucket >= second]
            .groupby(KEYS)
            .agg(
                rv=("square", "sum"),
                count=("price", "size"),
                size=("size", "sum"),
                orders=("order_count", "mean"),
                sd=("price", "std"),
            )
        )
        parts.append(part.assign(rv=np.sqrt(part.rv)).add_suffix(f"_{second}"))
    return pd.concat(parts, axis=1)


def compute_neighbor_features(features):
    columns = {}
    for basis, metric in (("rv_0", "manhattan"), ("size_0", "canberra")):
        pivot = features[basis].unstack("stock_id")
        scaled = minmax_scale(pivot.fillna(pivot.mean()))
        nearest = NearestNeighbors(n_neighbors=40, metric=metric).fit(scaled).kneighbors(return_distance=False)
        for name in ("rv_0", "count_0"):
            values = features[name].unstack("stock_id")
            filled = values.fillna(values.mean()).to_numpy()
            for k in (3, 10, 40):
                mean = pd.DataFrame(filled[nearest[:, :k]].mean(axis=1), values.index, values.columns)
                columns[f"{name}_{basis}_{k}"] = mean.stack().swaplevel()
    market = features[["rv_0", "rv_225", "count_0"]].groupby("time_id").transform("mean").add_prefix("market_")
    return features.join(pd.DataFrame(columns)).join(market)


def fit_and_predict(features, train, test):
    x = lambda y: features.reindex(y.index).reset_index("stock_id").to_numpy()
    scale = train.mean()
    data = lightgbm.Dataset(x(train), train / scale, weight=(scale / train) ** 2, categorical_feature=[0])
    return lightgbm.train(BOOSTING, data, 300).predict(x(test), num_threads=1) * scale


directory = Path(sys.argv[1])
marks = [time.perf_counter()]
trades = pd.read_parquet(directory / "trades").astype({"stock_id": int})
train, test = (pd.read_csv(directory / f"{part}.csv", index_col=KEYS)["target"] for part in ("train", "test"))
own = compute_bucket_features(trades)
marks.append(time.perf_counter())
everything = compute_neighbor_features(own)
marks.append(time.perf_counter())
full = fit_and_predict(everything, train, test)
marks.append(time.perf_counter())

rmspe = lambda p: round(float(np.sqrt(np.mean((p / test.to_numpy() - 1) ** 2))), 4)
print(
    json.dumps(
        {
            "lastHalf": rmspe(own.rv_0.reindex(test.index).fillna(0).to_numpy()),
            "ownFeatures": rmspe(fit_and_predict(own, train, test)),
            "withNeighbours": rmspe(full),
            "seconds": dict(zip(("features", "neighbours", "model"), np.diff(marks).round(2).tolist())),
        }
    )
)
