"""Reads a long CSV of bars into a table of closes, or a whole table. See bench/scale/reading.js."""

import sys

import pandas as pd

job, path = sys.argv[1:]
if job == "bars":
    bars = pd.read_csv(path, usecols=["timestamp", "Asset_ID", "Close"])
    print(int(bars.pivot(index="timestamp", columns="Asset_ID", values="Close").count().sum()))
else:
    print(len(pd.read_csv(path)))
