"""Makes the benchmark's Iceberg tables. Prints one JSON value."""

import glob
import json
import os
import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass

import duckdb
import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.parquet as pq
from pyiceberg.catalog.sql import SqlCatalog
from pyiceberg.table import Table

type Numbers = npt.NDArray[np.uint64]

HEX = np.frombuffer(b"0123456789abcdef", np.uint8)
STATUSES = pa.array(["placed", "paid", "shipped", "delivered", "returned"])


@dataclass
class Shape:
    rows: int
    files: int
    # The share of rows that repeat an earlier one, and of rows that all have one key.
    repeats: float
    hot: float
    # Whether a repeat is a full copy, and not a later version.
    copies: bool


def scramble(numbers: Numbers, salt: int) -> Numbers:
    """A one-to-one mix of 64 bits."""
    mixed = (numbers + np.uint64(salt)) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> np.uint64(31))) * np.uint64(0xD6E8FEB86659FD93)
    return mixed ^ (mixed >> np.uint64(29))


def hex_digits(numbers: Numbers, words: int, salt: int) -> npt.NDArray[np.uint8]:
    raw = np.stack([scramble(numbers, (salt + word) << 40) for word in range(words)], axis=1).view(np.uint8)
    return np.stack([HEX[raw >> 4], HEX[raw & 15]], axis=2).reshape(len(numbers), -1)


def as_text(letters: npt.NDArray[np.uint8]) -> pa.Array:
    rows, width = letters.shape
    fixed = pa.Array.from_buffers(pa.binary(width), rows, [None, pa.py_buffer(np.ascontiguousarray(letters))])
    return fixed.cast(pa.binary()).cast(pa.string())


def orders(shape: Shape, start: int, end: int) -> pa.Table:
    random = np.random.default_rng(start)
    distinct = shape.rows - int(shape.rows * shape.repeats)
    row = np.arange(start, end, dtype=np.uint64)
    order = np.where(row < distinct, row, random.integers(0, distinct, len(row), dtype=np.uint64))
    order[random.random(len(row)) < shape.hot] = 0
    version = order if shape.copies else row
    noise = scramble(version, 7)
    return pa.table(
        {
            "order_id": (order * np.uint64(2654435761) % np.uint64(1 << 32)).astype(np.int64),
            "order_uuid": as_text(np.insert(hex_digits(order, 2, 1), [8, 12, 16, 20], ord("-"), axis=1)),
            "updated_at": pa.array(1767225600_000_000 + version.astype(np.int64) * 1000, pa.timestamp("us", "UTC")),
            "customer_id": (noise % np.uint64(1_000_000)).astype(np.int64),
            "amount": (noise % np.uint64(100_000)).astype(np.float64) / 100,
            "status": STATUSES.take((noise % np.uint64(len(STATUSES))).astype(np.int64)),
            "note": as_text(hex_digits(version, 4, 3)),
        }
    )


def open_catalog(folder: str) -> SqlCatalog:
    os.makedirs(folder, exist_ok=True)
    return SqlCatalog("lake", uri=f"sqlite:///{folder}/catalog.db", warehouse=f"file://{folder}")


def data_files(table: Table) -> list[str]:
    return sorted(glob.glob(table.location().removeprefix("file://") + "/data/part-*.parquet"))


def make(folder: str, name: str, shape_json: str) -> None:
    """Makes the table unless it is there, and sets it back to how it was made."""
    catalog, shape = open_catalog(folder), Shape(**json.loads(shape_json))
    made = f"{folder}/{name}.made"
    if catalog.table_exists(("bench", name)):
        catalog.drop_table(("bench", name))
    if not os.path.exists(made):
        catalog.create_namespace_if_not_exists("bench")
        table = catalog.create_table(("bench", name), orders(shape, 0, 1).schema)
        data = table.location().removeprefix("file://") + "/data"
        os.makedirs(data, exist_ok=True)
        for file in range(shape.files):
            rows = orders(shape, shape.rows * file // shape.files, shape.rows * (file + 1) // shape.files)
            pq.write_table(rows, f"{data}/part-{file:05}.parquet", compression="zstd")
        table.add_files(["file://" + path for path in data_files(table)], check_duplicate_files=False)
        with open(made, "w") as record:
            record.write(table.metadata_location)
        catalog.drop_table(("bench", name))
    with open(made) as record:
        table = catalog.register_table(("bench", name), record.read())
    for leftover in glob.glob(table.location().removeprefix("file://") + "/*/onerow-*") + glob.glob(folder + "/*/*/*/*-0000-0000-*"):
        os.remove(leftover)


def append(folder: str, name: str, shape_json: str, rows: str, number: str) -> None:
    """Appends later versions of random rows, for the NUMBERth time."""
    table, shape = open_catalog(folder).load_table(("bench", name)), Shape(**json.loads(shape_json))
    path, end = f"{table.location()}/data/onerow-appended-{number}.parquet", shape.rows + int(number) * int(rows)
    pq.write_table(orders(shape, end - int(rows), end), path.removeprefix("file://"), compression="zstd")
    table.add_files([path], check_duplicate_files=False)


def upload(folder: str, name: str, catalog_json: str) -> int:
    """Makes the table anew in a catalog on an object store. Returns the size of its files."""
    local, catalog = open_catalog(folder).load_table(("bench", name)), SqlCatalog("lake", **json.loads(catalog_json))
    if catalog.table_exists(("bench", name)):
        catalog.drop_table(("bench", name))
    catalog.create_namespace_if_not_exists("bench")
    table = catalog.create_table(("bench", name), local.schema())
    copies = {path: f"{table.location()}/data/{os.path.basename(path)}" for path in data_files(local)}
    for path, copy in copies.items():
        if not table.io.new_input(copy).exists():
            with open(path, "rb") as source, table.io.new_output(copy).create() as target:
                shutil.copyfileobj(source, target)
    table.add_files(list(copies.values()), check_duplicate_files=False)
    return sum(map(os.path.getsize, copies))


def check(folder: str, name: str, catalog_json: str) -> None:
    """Fails unless PyIceberg reads from the copy just the latest row of each order."""
    files = data_files(open_catalog(folder).load_table(("bench", name)))
    copy = SqlCatalog("lake", **json.loads(catalog_json)).load_table(("bench", name))
    connection = duckdb.connect(config={"autoinstall_known_extensions": False})
    connection.execute("SET enable_progress_bar = false")
    connection.register("copy", copy.scan(selected_fields=("order_id", "updated_at")).to_arrow())
    digest = "SELECT count(*), sum(hash(order_id, epoch_us(updated_at))) FROM "
    latest = "(SELECT order_id, max(updated_at) AS updated_at FROM read_parquet($files) GROUP BY ALL)"
    found, wanted = connection.execute(digest + '"copy"').fetchall(), connection.execute(digest + latest, {"files": files}).fetchall()
    assert found == wanted, f"the rows left are {found}, and should be {wanted}"


COMMANDS: dict[str, Callable[..., object]] = {"make": make, "append": append, "upload": upload, "check": check}
print(json.dumps(COMMANDS[sys.argv[1]](*sys.argv[2:])))
