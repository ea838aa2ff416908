"""Writes Arrow and Parquet files with each library and codec, and replies with what pyarrow reads from each."""

import decimal
import zlib
from pathlib import Path

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
from bridge import read_request, send_reply

# More than one 64 KiB LZ4 block of 64-bit values.
ROW_COUNT = 9000


def create_table(is_compressible):
    """Returns a table of every supported type. Compressible tables have few distinct values, and nulls."""
    random = np.random.default_rng(1)
    bits = random.integers(-(2**63), 2**63, 50 if is_compressible else ROW_COUNT)
    bits = np.resize(bits, ROW_COUNT)
    mask = random.random(ROW_COUNT) < 0.1 if is_compressible else None
    seconds = bits % 4_000_000_000 - 1_000_000_000
    words = np.array([f"é{value:x}" if value % 3 else f"{value % 7}a" for value in bits], object)
    integers = [f"{sign}int{width}" for sign in ("", "u") for width in (8, 16, 32, 64)]
    arrays = {name: pa.array(bits.astype(name), mask=mask) for name in integers}
    arrays |= {name: pa.array((bits / 2**50).astype(name), mask=mask) for name in ("float16", "float32", "float64")}
    arrays["boolean"] = pa.array(bits > 0, mask=mask)
    for unit, scale in (("s", 1), ("ms", 10**3), ("us", 10**6), ("ns", 10**9)):
        milliseconds = bits % 1000 * (scale // 1000)
        arrays[f"timestamp_{unit}"] = pa.array(seconds * scale + milliseconds, pa.timestamp(unit), mask=mask)
        time_type = pa.time32(unit) if scale < 10**6 else pa.time64(unit)
        counts = (seconds % 86_400 * scale + milliseconds).astype(f"int{time_type.bit_width}")
        arrays[f"time_{unit}"] = pa.array(counts, time_type, mask=mask)
    arrays["zoned"] = arrays["timestamp_us"].cast(pa.timestamp("us", "Asia/Tokyo"))
    arrays["date32"] = pa.array((seconds // 86_400).astype("int32"), pa.date32(), mask=mask)
    arrays["date64"] = arrays["date32"].cast(pa.date64())
    arrays["duration"] = pa.array(seconds, pa.duration("us"), mask=mask)
    for width, precision, scale in ((32, 9, 2), (64, 18, 8), (128, 9, 3), (128, 38, 18), (256, 60, 25)):
        values = [decimal.Decimal(int(value) // 10 ** max(0, 19 - precision)).scaleb(-scale) for value in bits]
        data_type = getattr(pa, f"decimal{width}")(precision, scale)
        arrays[f"decimal{width}_{precision}"] = pa.array(values, data_type, mask=mask)
    for name in ("string", "large_string", "string_view", "binary"):
        arrays[name] = pa.array(words, mask=mask).cast(getattr(pa, name)())
    for name in ("string", "float64", "date32"):
        arrays[f"dictionary_{name}"] = arrays[name].dictionary_encode()
    arrays["null"] = pa.nulls(ROW_COUNT)
    return pa.table(arrays)


def add_unread_columns(table):
    """Prepends nested columns, which the reader must step over."""
    nested = {
        "list": pa.array([["a long text in a list", None]] * ROW_COUNT),
        "struct": pa.array([{"a": 1, "b": "x"}] * ROW_COUNT),
        "fixed": pa.array([[1.0, 2.0]] * ROW_COUNT, pa.list_(pa.float32(), 2)),
    }
    return pa.table(
        {f"unread_{name}": column for name, column in nested.items()} | dict(zip(table.schema.names, table))
    )


def write_ipc(table, path, codec, create_writer):
    exotic = {
        "runs": pa.RunEndEncodedArray.from_arrays([ROW_COUNT], ["a"]),
        "views": pa.array([[1]] * ROW_COUNT, pa.large_list_view(pa.int8())),
        "map": pa.array([[("a", 1)]] * ROW_COUNT, pa.map_(pa.string(), pa.int8())),
        "union": pa.UnionArray.from_sparse(pa.array([0] * ROW_COUNT, pa.int8()), [table["int8"].chunk(0)]),
    }
    for name, column in exotic.items():
        table = table.add_column(0, f"unread_{name}", column)
    with create_writer(path, table.schema, options=pa.ipc.IpcWriteOptions(compression=codec)) as writer:
        writer.write_table(table, max_chunksize=8501)


def list_writers(table):
    """Yields each file's name, and a function that writes it."""
    common = table.drop_columns(["decimal256_60", "dictionary_float64", "dictionary_date32"])
    polars = pl.from_arrow(common)
    pandas = common.drop_columns(["string_view"]).to_pandas()
    source = common.drop_columns(["float16", "null", "duration"])
    connection = duckdb.connect(config={"threads": 1})
    connection.register("source", source)
    for codec in (None, "lz4", "zstd"):
        name = codec or "uncompressed"
        yield f"pyarrow-{name}.arrow", lambda path, codec=codec: write_ipc(table, path, codec, pa.ipc.new_file)
        yield f"pyarrow-{name}.arrows", lambda path, codec=codec: write_ipc(table, path, codec, pa.ipc.new_stream)
        yield f"polars-{name}.arrow", lambda path, name=name: polars.write_ipc(path, compression=name)
        yield f"polars-{name}.arrows", lambda path, name=name: polars.write_ipc_stream(path, compression=name)
        yield f"pandas-{name}.arrow", lambda path, name=name: pandas.to_feather(path, compression=name)
    for codec in ("uncompressed", "snappy", "gzip", "brotli", "lz4", "zstd"):
        yield f"polars-{codec}.parquet", lambda path, codec=codec: polars.write_parquet(path, compression=codec)
        pandas_codec = None if codec == "uncompressed" else codec
        yield f"pandas-{codec}.parquet", lambda path, codec=pandas_codec: pandas.to_parquet(path, compression=codec)
        yield f"duckdb-{codec}.parquet", lambda path, codec=codec: copy_table(connection, path, f"COMPRESSION {codec}")
    yield "duckdb-v2.parquet", lambda path: copy_table(connection, path, "PARQUET_VERSION v2")
    for name, options in {
        "v2": {"data_page_version": "2.0", "row_group_size": 4001, "data_page_size": 4096},
        "plain": {"use_dictionary": False, "store_decimal_as_integer": True},
        "int96": {"use_deprecated_int96_timestamps": True},
    }.items():
        yield f"pyarrow-{name}.parquet", lambda path, options=options: pq.write_table(table, path, **options)


def copy_table(connection, path, options):
    # DuckDB's Brotli is very slow. pyarrow cannot read its version 2 deltas of random 32-bit integers.
    limit = 500 if "brotli" in options else ROW_COUNT
    excluded = "EXCLUDE (int32, uint32)" if "v2" in options else ""
    query = f"SELECT INTERVAL 1 DAY AS unread_interval, * {excluded} FROM source LIMIT {limit}"
    connection.execute(f"COPY ({query}) TO '{path}' ({options})")


def read_table(path):
    if path.endswith(".parquet"):
        return pq.ParquetFile(path).read()
    return (pa.ipc.open_stream if path.endswith(".arrows") else pa.ipc.open_file)(path).read_all()


def compute_digest(column):
    """Returns the CRC-32 of the column as docs/formats.md defines it: lines of text, or doubles with 0.5 for null."""
    if pa.types.is_dictionary(column.type):
        column = pa.array(column.to_pylist(), column.type.value_type)
    data_type = column.type
    if pa.types.is_time(data_type):
        times = column.cast(pa.time64("us")).to_pylist()
        return zlib.crc32("\n".join(time.isoformat("microseconds") if time else "" for time in times).encode())
    if "string" in str(data_type) or "binary" in str(data_type):
        return zlib.crc32("\n".join(text or "" for text in column.cast(pa.string()).to_pylist()).encode())
    if pa.types.is_timestamp(data_type) or pa.types.is_date(data_type):
        column = column.cast(pa.timestamp("ms")).cast(pa.int64())
    elif pa.types.is_duration(data_type):
        column = column.cast(pa.int64())
    elif pa.types.is_decimal(data_type):
        column = pa.array([None if value is None else float(value) for value in column.to_pylist()], pa.float64())
    return zlib.crc32(column.cast(pa.float64(), safe=False).fill_null(0.5).to_numpy().tobytes())


directory = Path(read_request()["directory"])
digests = {}
for is_compressible in (True, False):
    # Most files hold equal columns, and comparing is faster than converting.
    cache = {}
    for file_name, write_file in list_writers(add_unread_columns(create_table(is_compressible))):
        file_path = str(directory / f"{'compressible' if is_compressible else 'random'}-{file_name}")
        write_file(file_path)
        actual = read_table(file_path)
        digests[file_path] = {}
        for name, column in zip(actual.schema.names, actual):
            if name.startswith("unread_"):
                continue
            key = (name, column.type)
            if key not in cache or not cache[key][0].equals(column):
                cache[key] = (column, compute_digest(column))
            digests[file_path][name] = [cache[key][1], column.type == pa.float32()]
send_reply(digests)
