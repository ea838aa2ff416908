"""qlib's Alpha158 features in Polars. Windows must be full, and VWAP is the typical price."""

import polars as pl

WINDOWS = [5, 10, 20, 30, 60]


def build_feature_expressions():
    """The 158 features of one asset, as Polars expressions by name."""
    open_, high, low, close, volume = (pl.col(name) for name in ("open", "high", "low", "close", "volume"))
    index = pl.int_range(pl.len()).cast(pl.Float64)
    features = {"KLEN": (high - low) / open_}
    candle_parts = {
        "KMID": close - open_,
        "KUP": high - pl.max_horizontal(open_, close),
        "KLOW": pl.min_horizontal(open_, close) - low,
        "KSFT": 2 * close - high - low,
    }
    for name, part in candle_parts.items():
        features |= {name: part / open_, f"{name}2": part / (high - low)}
    features |= {
        "OPEN0": open_ / close,
        "HIGH0": high / close,
        "LOW0": low / close,
        "VWAP0": (high + low + close) / 3 / close,
    }
    traded_move = (close / close.shift(1) - 1).abs() * volume
    for n in WINDOWS:
        slope = pl.rolling_cov(close, index, window_size=n) / (n * (n + 1) / 12)
        highest, lowest = high.rolling_max(n), low.rolling_min(n)
        # 1-based position of the first extreme in the window.
        argmax = pl.concat_arr([high.shift(n - 1 - k) for k in range(n)]).arr.arg_max() + 1 + highest * 0
        argmin = pl.concat_arr([low.shift(n - 1 - k) for k in range(n)]).arr.arg_min() + 1 + lowest * 0
        up, down = ((close.diff() * sign > 0).cast(pl.Float64).rolling_mean(n) for sign in (1, -1))
        group = {
            "ROC": close.shift(n) / close,
            "MA": close.rolling_mean(n) / close,
            "STD": close.rolling_std(n) / close,
            "BETA": slope / close,
            "RSQR": pl.rolling_corr(close, index, window_size=n) ** 2,
            "RESI": (close - close.rolling_mean(n) - slope * (n - 1) / 2) / close,
            "MAX": highest / close,
            "MIN": lowest / close,
            "QTLU": close.rolling_quantile(0.8, "linear", n) / close,
            "QTLD": close.rolling_quantile(0.2, "linear", n) / close,
            "RANK": close.rolling_rank(n) / n,
            "RSV": (close - lowest) / (highest - lowest),
            "IMAX": argmax / n,
            "IMIN": argmin / n,
            "IMXD": (argmax - argmin) / n,
            "CORR": pl.rolling_corr(close, volume.log1p(), window_size=n),
            "CORD": pl.rolling_corr(close / close.shift(1), (volume / volume.shift(1)).log1p(), window_size=n),
            "CNTP": up,
            "CNTN": down,
            "CNTD": up - down,
            "VMA": volume.rolling_mean(n) / volume,
            "VSTD": volume.rolling_std(n) / volume,
            "WVMA": traded_move.rolling_std(n) / traded_move.rolling_mean(n),
        }
        for prefix, change in (("SUM", close.diff()), ("VSUM", volume.diff())):
            gains, losses = (signed.clip(lower_bound=0).rolling_sum(n) for signed in (change, -change))
            total = gains + losses
            group |= {f"{prefix}P": gains / total, f"{prefix}N": losses / total, f"{prefix}D": (gains - losses) / total}
        features |= {f"{name}{n}": expression for name, expression in group.items()}
    return features


def compute_features(table):
    """`table` is sorted by symbol, then time. Returns one float32 row of features for each of its rows."""
    columns = [expression.cast(pl.Float32).alias(name) for name, expression in build_feature_expressions().items()]
    return pl.concat([part.lazy().select(columns).collect() for part in table.partition_by("symbol")])
