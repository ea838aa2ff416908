"""Writes simulated bars in each format, and times pandas reading and writing the same tables. See bench/reading.js."""

import gzip
import json
import os
import shutil
import zipfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from bridge import measure_median_ms, read_request, send_reply

pa.set_cpu_count(1)
pa.set_io_thread_count(1)
task = read_request()
directory = Path(task["directory"])
paths = {name: directory / file for name, file in task["files"].items()}

bars = pd.read_csv(paths["csv"], float_precision="round_trip")
paths["gzip"].write_bytes(gzip.compress(paths["csv"].read_bytes(), 1))
with zipfile.ZipFile(paths["zip"], "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
    archive.write(paths["csv"], paths["csv"].name)
dated = bars.assign(time=pd.to_datetime(bars["time"], unit="ms", utc=True))
dated.to_feather(paths["feather"], compression="lz4")
dated.to_parquet(paths["parquet"])

if Path(task["panel"]).exists():
    shutil.copyfile(task["panel"], paths["panelParquet"])
    pd.read_parquet(task["panel"]).to_feather(paths["panelFeather"], compression="lz4")

readers = {
    **dict.fromkeys(("csv", "quoted", "gzip", "zip"), pd.read_csv),
    "iso": lambda path: pd.read_csv(path, parse_dates=["time"]),
    "json": lambda path: {"close": np.array(json.loads(path.read_text()))[:, 4]},
    "jsonl": lambda path: pd.read_json(path, lines=True, convert_dates=False),
    **dict.fromkeys(("feather", "panelFeather"), pd.read_feather),
    **dict.fromkeys(("parquet", "panelParquet"), pd.read_parquet),
}
results = {}
for name, read_table in readers.items():
    if paths[name].exists():
        close_sum = float(read_table(paths[name])["close"].astype("float64").sum())
        results[name] = {"closeSum": close_sum, "ms": measure_median_ms(partial(read_table, paths[name]))}


def write_and_sync(write_table):
    """Writes a file and flushes it to disk, as writeTable does."""
    with open(directory / "pandas-output", "wb") as file:
        write_table(file)
        file.flush()
        os.fsync(file.fileno())


forecasts = pd.DataFrame({"time": dated["time"], "asset": "BTC", "prediction": np.log(bars["close"])})
features = pd.DataFrame(np.random.default_rng(1).uniform(-1, 1, task["featureShape"]).astype("float32")).add_prefix("f")
for name, write_table, runs in (
    ("writeForecasts", partial(forecasts.to_csv, index=False), 1),
    ("writeFeaturesCsv", partial(features.to_csv, index=False), 1),
    ("writeFeaturesArrow", partial(features.to_feather, compression="uncompressed"), 5),
):
    results[name] = {"ms": measure_median_ms(partial(write_and_sync, write_table), runs=runs)}
send_reply({"version": pd.__version__, "results": results})
