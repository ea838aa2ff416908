"""What pandas and TA-Lib make of the columns, under the keys of test/integration/rolling.test.js."""

import numpy as np
import pandas as pd
import talib
from bridge import read_request, send_reply

df = pd.DataFrame(read_request())
x, y = df.x, df.y
ticks = x.set_axis(pd.to_datetime(df.times, unit="ms"))
window = x.rolling(30, min_periods=10)
log_returns = np.log(df.close).diff()
answers = {
    **{name: getattr(window, name)() for name in ["sum", "mean", "var", "std", "min", "max", "median", "rank"]},
    "quantile": window.quantile(0.9),
    "cov": window.cov(y),
    "corr": window.corr(y),
    "timed mean": ticks.rolling("45min").mean(),
    "timed median": ticks.rolling("45min").median(),
    "timed ema": x.ewm(halflife="20min", times=ticks.index).mean(),
    "TA-Lib ema": talib.EMA(df.close.to_numpy(), 21),
    "returns": df.close.pct_change(5),
    "realized": np.sqrt((log_returns**2).rolling(30).sum()),
    "crossMean": df[["x", "y"]].mean(axis=1),
    "crossRank": df[["x", "y"]].rank(axis=1),
}
for seed in ["first", "normalized"]:
    for gaps in ["skip", "decay"]:
        weighted = x.ewm(halflife=9, adjust=seed == "normalized", ignore_na=gaps == "skip", min_periods=3)
        answers[f"ema {seed} {gaps}"] = weighted.mean()
        answers[f"ewVar {seed} {gaps}"] = weighted.var()
        answers[f"ewStd {seed} {gaps}"] = weighted.std(bias=True)
        answers[f"ewCov {seed} {gaps}"] = weighted.cov(y)
send_reply({key: np.asarray(answer, dtype=float).ravel() for key, answer in answers.items()})
