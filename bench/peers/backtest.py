"""vectorbt's from_orders on target weights. It runs in the environment of vectorbt.yml."""

import numpy as np
import pandas as pd
import vectorbt as vbt
from bridge import measure_median_ms, read_requests, send_reply

# Large enough that vectorbt's absolute tolerances round no order away.
INITIAL_CASH = 1e9


def schedule_fills(weights, is_tradable, delay):
    """Moves each order `delay` rows later, then to its asset's next tradable bar. A newer order replaces it."""
    fills = np.full_like(weights, np.nan)
    pending = np.full(weights.shape[1], np.nan)
    for step in range(delay, len(weights)):
        pending = np.where(np.isnan(weights[step - delay]), pending, weights[step - delay])
        fills[step] = np.where(is_tradable[step], pending, np.nan)
        pending[is_tradable[step]] = np.nan
    return fills


def simulate_equity(close, fills, fee):
    options = {"size_type": "targetpercent", "group_by": True, "cash_sharing": True, "min_size": 0}
    portfolio = vbt.Portfolio.from_orders(close, fills, fees=fee, init_cash=INITIAL_CASH, **options)
    return portfolio.value().to_numpy() / INITIAL_CASH


def answer_request(request):
    """Each matrix has a row for each time step, with NaN where an asset has no bar or no order."""
    close, high, low, volume, weights = (
        request[name].reshape(-1, request["assetCount"]) for name in ["close", "high", "low", "volume", "weights"]
    )
    fills = schedule_fills(weights, ~np.isnan(close) & (high != low) & (volume != 0), request["delay"])
    arguments = (pd.DataFrame(close).ffill().bfill(), fills, request["fee"])
    equity = simulate_equity(*arguments)
    return {"equity": equity, "ms": request.get("isTimed") and measure_median_ms(lambda: simulate_equity(*arguments))}


for request in read_requests():
    send_reply(answer_request(request))
