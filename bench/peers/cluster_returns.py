"""The published cluster-returns method in scikit-learn, given the true assets and weeks: the regressions alone."""

import time

import numpy as np
import pandas as pd
from bridge import read_request, send_reply
from sklearn.linear_model import LinearRegression

EXTREME = 0.1

inputs = read_request()
links = pd.DataFrame(inputs["links"])
known = pd.Series(inputs["labels"]["target"], index=inputs["labels"]["sample_id"].astype(int))
query_ids = inputs["queries"].astype(int)
membership = pd.crosstab(links.cluster, links.name, normalize="index")
start = links.groupby("cluster").week.first() * 7
known_day, query_day = (start[ids // 21].to_numpy() + ids % 21 for ids in (known.index, query_ids))

start_time = time.perf_counter()
regression, day_mean = np.zeros(len(query_ids)), np.zeros(len(query_ids))
for day in np.unique(query_day):
    y, queries = known[known_day == day], query_day == day
    if len(y):
        day_mean[queries] = y.mean()
        model = LinearRegression().fit(membership.loc[y.index // 21].to_numpy(), y.to_numpy())
        regression[queries] = model.predict(membership.loc[query_ids[queries] // 21].to_numpy())
estimate = np.where(np.abs(regression) > EXTREME, day_mean, regression)
send_reply({"ms": 1000 * (time.perf_counter() - start_time), "estimate": estimate})
