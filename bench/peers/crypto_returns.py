"""The published crypto-returns method in pandas and LightGBM: the peer for speed and score, and an oracle.

usage: crypto_returns.py BARS_DIR [--threads N] [--dump FILE.feather]

Follows docs/returns.md with trees only, 100 rounds, and every asset weighing 1. It scores four
expanding folds, then fits both models on everything. Prints one JSON line: score and seconds per stage.
--dump writes each bar's 17 features and three targets instead.
"""

import argparse
import json
import time
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd

PURGE, BETA_WINDOW, FOLDS, TREES = 16, 3750, 4, 100
BOOSTING = dict(objective="l2", num_leaves=31, learning_rate=0.05, max_bin=512, min_data_in_leaf=20, verbose=-1)
LAGGED = ["return30", "return120", "volatility15", "volatility200", "ema21", "ema35", "ema80", "ema250"]


def read_closes(path):
    if path.suffix == ".feather":
        bars = pd.read_feather(path, columns=["date", "close"])
        return pd.Series(bars["close"].to_numpy(), index=bars["date"].dt.as_unit("ms").astype("int64").to_numpy())
    if path.suffix == ".json":
        bars = np.array(json.loads(path.read_text()))
        return pd.Series(bars[:, 4], index=bars[:, 0].astype("int64"))
    return pd.read_csv(path, usecols=["open_time", "close"], index_col="open_time")["close"]


def read_panel(directory):
    """Closes as distinct timestamp x asset; NaN where a bar is absent."""
    files = sorted(p for p in Path(directory).iterdir() if p.suffix in (".feather", ".json", ".csv"))
    return pd.DataFrame({p.name.split("-")[0]: read_closes(p) for p in files}).sort_index()


def compute_residual(close):
    """The forward return, that return net of the market, and where beta exists."""
    forward = close.shift(-16) / close.shift(-1) - 1
    market = forward.fillna(0).mean(axis=1)
    beta = forward.mul(market, axis=0).rolling(BETA_WINDOW).mean().div((market**2).rolling(BETA_WINDOW).mean(), axis=0)
    has_beta = np.isfinite(beta)
    return forward, forward - beta.where(has_beta, 0).mul(market, axis=0), has_beta


def compute_targets(close):
    """TargetZero, TargetBeta and the official target, each only where the asset has a bar."""
    zero, official, _ = compute_residual(close)
    grid = range(close.index[0], close.index[-1] + 1, int(np.diff(close.index).min()))
    neutral = compute_residual(close.reindex(grid).ffill())[1].reindex(close.index)
    return tuple(t.where(close.notna()).to_numpy() for t in (zero, neutral, official))


def find_beta_rows(close):
    """Where live inference picks the Beta model: no absence in the last 3749 rows."""
    return (close.isna().rolling(BETA_WINDOW - 1, min_periods=1).sum() == 0).to_numpy()


def compute_lagged_features(close):
    x, t = close.to_numpy(), np.arange(len(close))
    oldest = lambda n: np.maximum(t - n + 1, 0)
    sd = lambda n: close.rolling(n, min_periods=1).std(ddof=0)

    def ema(n, least):
        whole, s = close.ewm(span=n, adjust=False).mean().to_numpy(), oldest(n)
        truncated = whole + (1 - 2 / (n + 1)) ** (t - s) * (x[s] - whole[s])
        return np.where(t + 1 >= least, (truncated / x).clip(0.5, 2), 1)

    columns = [(x / x[oldest(n)]).clip(0.5, 2) for n in (30, 120)]
    columns += [(sd(a) / sd(b)).clip(0, 5).fillna(0.2).to_numpy() for a, b in ((15, 500), (200, 2000))]
    columns += [ema(n, least) for n, least in ((21, 5), (35, 10), (80, 20), (250, 30))]
    values = np.stack(columns, axis=1)
    values[:4] = [1, 1, 0.2, 0.2, 1, 1, 1, 1]
    return pd.DataFrame(values, close.index)


def compute_features(close):
    """timestamp x asset x 17: the asset's number, eight lagged features, their means over the timestamp."""
    own = np.stack([compute_lagged_features(close[a].dropna()).reindex(close.index).to_numpy() for a in close], axis=1)
    mean = np.broadcast_to(np.nanmean(own, axis=1, keepdims=True), own.shape)
    asset = np.broadcast_to(np.arange(close.shape[1], dtype=float)[None, :, None], own.shape[:2] + (1,))
    return np.concatenate([asset, own, mean], axis=2)


def create_folds(steps):
    """Expanding folds: the last half of the timeline in equal parts, each purged of overlapping labels."""
    edges = np.linspace(steps // 2, steps, FOLDS + 1).astype(int)
    return [(slice(0, a - PURGE), slice(a, b)) for a, b in zip(edges, edges[1:])]


def fit_booster(x, y, threads):
    known = ~np.isnan(y)
    return lightgbm.train(BOOSTING | dict(num_threads=threads), lightgbm.Dataset(x[known], y[known]), TREES)


def write_dump(close, path):
    step, asset = np.nonzero(close.notna().to_numpy())
    table = pd.DataFrame(
        compute_features(close)[step, asset], columns=["assetId", *LAGGED, *(f"mean_{name}" for name in LAGGED)]
    )
    table[["targetZero", "targetBeta", "target"]] = np.stack(compute_targets(close), axis=2)[step, asset]
    table.assign(time=close.index[step], asset=close.columns[asset]).to_feather(path, compression="uncompressed")


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("bars")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--dump")
    args = parser.parse_args()
    marks = [time.perf_counter()]
    close = read_panel(args.bars)
    if args.dump:
        return write_dump(close, args.dump)
    marks.append(time.perf_counter())
    (zero, neutral, official), beta_rows, x = compute_targets(close), find_beta_rows(close), compute_features(close)
    marks.append(time.perf_counter())
    predicted, actual = [], []
    for train, test in create_folds(len(close)):
        scored = ~np.isnan(official[test])
        rows, is_beta = x[test][scored], beta_rows[test][scored]
        prediction = np.empty(len(rows))
        for target, chosen in ((neutral, is_beta), (zero, ~is_beta)):
            model = fit_booster(x[train], target[train], args.threads)
            if chosen.any():
                prediction[chosen] = model.predict(rows[chosen], num_threads=args.threads)
        predicted.append(prediction)
        actual.append(official[test][scored])
    for target in (neutral, zero):
        fit_booster(x, target, args.threads)
    marks.append(time.perf_counter())
    correlation = lambda p, a: round(float(np.corrcoef(p, a)[0, 1]), 4)
    print(
        json.dumps(
            {
                "rows": int(close.notna().sum().sum()),
                "assets": close.shape[1],
                "scoredRows": sum(map(len, actual)),
                "correlation": correlation(np.concatenate(predicted), np.concatenate(actual)),
                "folds": list(map(correlation, predicted, actual)),
                "seconds": dict(zip(("read", "features", "models"), np.diff(marks).round(2).tolist())),
            }
        )
    )


if __name__ == "__main__":
    main()
