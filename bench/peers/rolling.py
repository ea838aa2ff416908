"""Times pandas, Polars, Bottleneck, numbagg and TA-Lib on the jobs of bench/rolling.js, and samples their answers."""

import bottleneck as bn
import numbagg
import numpy as np
import pandas as pd
import polars as pl
import talib
from bridge import measure_median_ms, read_request, send_reply

given = read_request()
W, WIDE, SPAN, DURATION = given["window"], given["wide"], given["span"], given["duration"]
long = given["long"]
df = pd.DataFrame(given["columns"])
pf = pl.DataFrame(given["columns"]).fill_nan(None).with_columns(pl.col("times").cast(pl.Int64))
by_time = df.close.set_axis(pd.to_datetime(df.times, unit="ms"))
panel = pd.DataFrame({f"a{j}": column for j, column in enumerate(given["panel"])})
polars_panel = pl.from_dict({name: panel[name].to_numpy() for name in panel})
long_pandas, long_polars = pd.Series(long), pl.Series(long)
close, other, gappy = pl.col("close"), pl.col("other"), pl.col("gappy")
LN2 = np.log(2)


def create_peers(pandas, expression):
    return {"pandas": pandas, "Polars": lambda: pf.select(expression).to_series()}


def create_window_peers(name, window=W):
    return create_peers(lambda: getattr(df.close.rolling(window), name)(), getattr(close, f"rolling_{name}")(window))


def compute_log_ratio(a, b):
    return (pl.col(a) / pl.col(b)).log()


def estimate_garman_klass(high_low, close_open):
    return 0.5 * high_low**2 - (2 * LN2 - 1) * close_open**2


JOBS = {
    "ema": {
        "numbagg": lambda: numbagg.move_exp_nanmean(long, alpha=2 / (SPAN + 1)),
        "TA-Lib": lambda: talib.EMA(long, SPAN),
        "pandas": lambda: long_pandas.ewm(span=SPAN, adjust=False).mean(),
        "Polars": lambda: long_polars.ewm_mean(span=SPAN, adjust=False),
    },
    **{name: create_window_peers(name) for name in ["sum", "mean", "var", "std", "min", "max", "median", "rank"]},
    **{f"wide {name}": create_window_peers(name, WIDE) for name in ["std", "median", "rank"]},
    "zScore": create_peers(
        lambda: (df.close - df.close.rolling(W).mean()) / df.close.rolling(W).std(),
        (close - close.rolling_mean(W)) / close.rolling_std(W),
    ),
    "quantile": create_peers(lambda: df.close.rolling(W).quantile(0.9), close.rolling_quantile(0.9, "linear", W)),
    "cov": create_peers(lambda: df.close.rolling(W).cov(df.other), pl.rolling_cov(close, other, window_size=W)),
    "corr": create_peers(lambda: df.close.rolling(W).corr(df.other), pl.rolling_corr(close, other, window_size=W)),
    "beta": create_peers(
        lambda: df.close.rolling(WIDE).cov(df.other) / df.other.rolling(WIDE).var(),
        pl.rolling_cov(close, other, window_size=WIDE) / other.rolling_var(WIDE),
    ),
    "gappy mean": create_peers(lambda: df.gappy.rolling(W, 1).mean(), gappy.rolling_mean(W, min_samples=1)),
    "gappy std": create_peers(lambda: df.gappy.rolling(W, 1).std(), gappy.rolling_std(W, min_samples=1)),
    "timed mean": create_peers(
        lambda: by_time.rolling(f"{DURATION}ms").mean(), close.rolling_mean_by("times", f"{DURATION}i")
    ),
    "timed std": create_peers(
        lambda: by_time.rolling(f"{DURATION}ms").std(), close.rolling_std_by("times", f"{DURATION}i")
    ),
    "timed ema": {"Polars": lambda: pf.select(close.ewm_mean_by("times", half_life=f"{DURATION}i")).to_series()},
    "ewVar": create_peers(lambda: df.close.ewm(span=SPAN, adjust=False).var(), close.ewm_var(span=SPAN, adjust=False)),
    "ewStd": create_peers(lambda: df.close.ewm(span=SPAN, adjust=False).std(), close.ewm_std(span=SPAN, adjust=False)),
    "ewCov": {"pandas": lambda: df.close.ewm(span=SPAN, adjust=False).cov(df.other)},
    "returns": create_peers(lambda: df.close.pct_change(), close.pct_change()),
    "log returns": create_peers(lambda: np.log(df.close / df.close.shift()), (close / close.shift()).log()),
    "realized": create_peers(
        lambda: np.sqrt((np.log(df.close / df.close.shift()) ** 2).rolling(W).sum()),
        ((close / close.shift()).log() ** 2).rolling_sum(W).sqrt(),
    ),
    "parkinson": create_peers(
        lambda: np.sqrt((np.log(df.high / df.low) ** 2).rolling(W).mean() / (4 * LN2)),
        ((compute_log_ratio("high", "low") ** 2).rolling_mean(W) / (4 * LN2)).sqrt(),
    ),
    "garmanKlass": create_peers(
        lambda: np.sqrt(estimate_garman_klass(np.log(df.high / df.low), np.log(df.close / df.open)).rolling(W).mean()),
        estimate_garman_klass(compute_log_ratio("high", "low"), compute_log_ratio("close", "open"))
        .rolling_mean(W)
        .sqrt(),
    ),
    "crossMean": {"pandas": lambda: panel.mean(axis=1), "Polars": lambda: polars_panel.mean_horizontal()},
    "crossRank": {
        "pandas": lambda: panel.rank(axis=1),
        "Polars": lambda: polars_panel.select(pl.concat_list(pl.all()).list.eval(pl.element().rank()).explode()),
    },
}
x, y = given["columns"]["close"], given["columns"]["other"]
JOBS["mean"] |= {"Bottleneck": lambda: bn.move_mean(x, W), "numbagg": lambda: numbagg.move_mean(x, window=W)}
JOBS["std"] |= {"Bottleneck": lambda: bn.move_std(x, W, ddof=1), "numbagg": lambda: numbagg.move_std(x, window=W)}
JOBS["corr"] |= {"numbagg": lambda: numbagg.move_corr(x, y, window=W), "TA-Lib": lambda: talib.CORREL(x, y, W)}


def measure_work(work):
    answer = np.asarray(work(), dtype=float).ravel()
    return {"ms": measure_median_ms(work, budget_ms=100, runs=2), "sample": answer[given["sampled"]]}


libraries = {"pandas": pd, "Polars": pl, "Bottleneck": bn, "numbagg": numbagg, "TA-Lib": talib}
send_reply(
    {
        "versions": {name: library.__version__ for name, library in libraries.items()},
        "jobs": {job: {peer: measure_work(work) for peer, work in peers.items()} for job, peers in JOBS.items()},
    }
)
