"""Times Alpha158 in Polars, or each indicator in TA-Lib, on the columns of a request."""

import numpy as np
import polars as pl
import talib
from alpha158_features import compute_features
from bridge import measure_median_ms, read_request, send_reply
from indicators import INDICATORS

request = read_request()
table = pl.DataFrame(request["columns"]).sort("symbol", maintain_order=True)
if request["work"] == "alpha158":
    table = table.cast({pl.Float32: pl.Float64})
    send_reply({"version": pl.__version__, "ms": measure_median_ms(lambda: compute_features(table), 1, 1)})
else:
    assets = [{name: np.array(part[name]) for name in part.columns} for part in table.partition_by("symbol")]
    times = {text: measure_median_ms(lambda f=f: [f(bars) for bars in assets]) for text, f in INDICATORS.items()}
    last = {text: f(assets[-1])[-1] for text, f in INDICATORS.items()}
    send_reply({"version": talib.__version__, "ms": times, "last": last})
