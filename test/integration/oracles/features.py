"""For one asset at a time: TA-Lib's indicators, and the cells in which our Alpha158 differs from that of Polars."""

import numpy as np
import polars as pl
from alpha158_features import compute_features
from bridge import read_requests, send_reply
from indicators import INDICATORS

for request in read_requests():
    bars, ours = request["bars"], request["alpha158"]
    expected = compute_features(pl.DataFrame(bars).with_columns(symbol=0))
    differences = []
    for name in expected.columns:
        theirs = expected[name].to_numpy()
        theirs = np.where(np.isinf(theirs), np.nan, theirs)
        rows = np.flatnonzero(~np.isclose(ours[name], theirs, rtol=2.4e-7, atol=1e-7, equal_nan=True))
        differences += [[name, row] for row in rows]
    indicators = {text: compute(bars) for text, compute in INDICATORS.items()}
    send_reply({"names": expected.columns, "differences": differences, "indicators": indicators})
