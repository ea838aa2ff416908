"""The Python end of test/support/python.js: lines of JSON, with requests on standard input and replies on output."""

import json
import math
import statistics
import sys
import time

import numpy as np


def read_requests():
    for line in sys.stdin:
        yield json.loads(line, object_hook=lambda o: np.fromfile(o["$file"], o["dtype"]) if "$file" in o else o)


def read_request():
    return next(read_requests())


def to_json_value(value):
    if isinstance(value, np.ndarray | np.generic):
        return to_json_value(value.tolist())
    if isinstance(value, dict):
        return {key: to_json_value(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_json_value(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return {"$number": json.dumps(value)}
    return value


def send_reply(value):
    print(json.dumps(to_json_value(value)), flush=True)


def measure_median_ms(call, budget_ms=300, runs=3):
    """Returns the median time of at least `runs` calls and `budget_ms` in total, like bench/support/measure.js."""
    times = []
    while len(times) < runs or sum(times) < budget_ms:
        start = time.perf_counter()
        call()
        times.append((time.perf_counter() - start) * 1000)
    return statistics.median(times)
