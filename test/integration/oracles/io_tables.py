"""What pandas reads from files, for test/integration/io.test.js."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
from bridge import read_request, send_reply


def read_table(path):
    if path.suffix in (".arrow", ".feather"):
        return pd.read_feather(path)
    if path.suffix in (".json", ".jsonl"):
        return pd.read_json(path, lines=path.suffix == ".jsonl", precise_float=True, convert_dates=False)
    if path.is_dir():
        return pd.read_parquet(path).astype({"stock_id": int}).sort_values("stock_id", kind="stable")
    return pd.read_csv(path, sep="\t" if path.suffix == ".tsv" else ",", float_precision="round_trip")


def to_milliseconds(times):
    return (pd.to_datetime(times, utc=True) - pd.Timestamp(0, tz="UTC")) // pd.Timedelta(1, "ms")


def list_cells(table):
    table = table.assign(time=to_milliseconds(table["time"]))
    return {name: table[name].tolist() for name in table}


def compute_checksum(values):
    """Returns the count of non-NaN values, and a checksum of their bits and indices."""
    values = np.asarray(values, dtype="float64").ravel()
    is_valid = ~np.isnan(values)
    halves = values.view("uint32")
    weights = np.arange(1, 2 * len(values), 2, dtype="uint32")
    return [int(is_valid.sum()), int(((halves[::2] ^ halves[1::2]) * weights)[is_valid].sum(dtype="uint32"))]


def read_closes(path):
    if path.suffix == ".json":
        bars = np.array(json.loads(path.read_text()))
        return pd.Series(bars[:, 4], index=bars[:, 0])
    bars = read_table(path)
    times = to_milliseconds(bars["date"]) if "date" in bars else bars["open_time"].astype(float)
    return pd.Series(bars["close"].to_numpy(), index=times.to_numpy())


def summarize_panel(directory):
    table = pd.DataFrame({path.name.split("-")[0]: read_closes(path) for path in directory.iterdir()})
    table = table.sort_index().sort_index(axis=1)
    return {"assets": list(table), "times": compute_checksum(table.index), "close": compute_checksum(table.to_numpy())}


def summarize_numbers(table):
    return {name: compute_checksum(table[name]) for name in table.select_dtypes("number")}


task = read_request()
handlers = {
    "cells": lambda path: list_cells(read_table(path)),
    "numbers": lambda path: summarize_numbers(read_table(path)),
    "panel": summarize_panel,
}
send_reply([handlers[task["kind"]](Path(path)) for path in task["paths"]])
