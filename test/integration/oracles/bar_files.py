"""Writes the same bars into a directory in every format, with each codec that needs a library of its own."""

from pathlib import Path

import bridge
import pandas as pd

request = bridge.read_request()
directory = Path(request["directory"])
bars = pd.DataFrame(request["bars"])
bars["time"] = pd.to_datetime(bars["time"], unit="ms", utc=True)

for name in ["bars.csv", "bars.csv.gz", "bars.csv.zip"]:
    bars.to_csv(directory / name, index=False)
bars.to_csv(directory / "dates.csv", index=False, date_format="%Y/%m/%d %H:%M")
bars.to_json(directory / "bars.json", orient="records", date_format="iso")
for codec in ["snappy", "gzip", "zstd", "brotli"]:
    bars.to_parquet(directory / f"{codec}.parquet", compression=codec)
for codec in ["lz4", "zstd"]:
    bars.to_feather(directory / f"{codec}.feather", compression=codec)
bridge.send_reply(sorted(path.name for path in directory.iterdir()))
