"""Makes the benchmark's Delta table, and runs delta-rs and DuckDB on it. Prints one JSON value."""

import json
import os
import random
import shutil
import statistics
import sys
import tempfile
import time
from collections.abc import Callable

import pyarrow as pa

ROWS, FILES = 5_000_000, 700

QUERIES = {
    "group by": "SELECT country, status, count(*), sum(amount) FROM read_parquet($files) GROUP BY ALL",
    "one status": "SELECT sum(amount) FROM read_parquet($files) WHERE status = 'returned'",
    "one customer": "SELECT sum(amount), max(note) FROM read_parquet($files) WHERE customer_id = 4242",
    "one product": "SELECT sum(amount), max(note) FROM read_parquet($files) WHERE product_id = 777",
}


def orders(file: int) -> pa.Table:
    ids, dice = range(ROWS * file // FILES, ROWS * (file + 1) // FILES), random.Random(file)
    return pa.table(
        {
            "order_id": ids,
            "updated_at": pa.array([1767225600_000_000 + 1000 * i for i in ids], pa.timestamp("us", "UTC")),
            "customer_id": [dice.randrange(200_000) for _ in ids],
            "product_id": [dice.randrange(5000) for _ in ids],
            "country": dice.choices([f"country {n}" for n in range(40)], k=len(ids)),
            "status": dice.choices(["placed", "paid", "shipped", "delivered", "returned"], k=len(ids)),
            "amount": [dice.randrange(100_000) / 100 for _ in ids],
            "note": [f"{dice.getrandbits(64):016x}" for _ in ids],
        }
    )


def fresh(folder: str) -> None:
    """Leaves the table of small files in FOLDER/bench/orders, one commit for each."""
    from deltalake import write_deltalake

    seed, table = f"{folder}/.seed", f"{folder}/bench/orders"
    if not os.path.exists(seed):
        shutil.rmtree(seed + "-draft", ignore_errors=True)
        for file in range(FILES):
            write_deltalake(seed + "-draft", orders(file), mode="append")
        os.rename(seed + "-draft", seed)
    shutil.rmtree(table, ignore_errors=True)
    shutil.copytree(seed, table)


def compact(folder: str) -> float:
    from deltalake import DeltaTable

    began = time.perf_counter()
    DeltaTable(f"{folder}/bench/orders").optimize.compact(target_size=512 << 20)
    return time.perf_counter() - began


def files(folder: str) -> list[str]:
    from deltalake import DeltaTable

    return [uri.removeprefix("file://") for uri in DeltaTable(f"{folder}/bench/orders").file_uris()]


def copy(*paths: str) -> dict[str, float]:
    import duckdb

    with tempfile.TemporaryDirectory() as scratch:
        connection = duckdb.connect(config={"autoinstall_known_extensions": False})
        connection.execute("SET enable_progress_bar = false")
        began = time.perf_counter()
        connection.execute(f"COPY (FROM read_parquet($files)) TO '{scratch}/out.parquet' (COMPRESSION zstd)", {"files": list(paths)})
        return {"seconds": time.perf_counter() - began, "bytes": os.path.getsize(f"{scratch}/out.parquet")}


def query(*paths: str) -> dict[str, float]:
    """The median of five runs of each query, in milliseconds."""
    import duckdb

    connection, results = duckdb.connect(), {}
    for name, statement in QUERIES.items():
        times = []
        for _ in range(5):
            began = time.perf_counter()
            connection.execute(statement, {"files": list(paths)}).fetchall()
            times.append(1000 * (time.perf_counter() - began))
        results[name] = statistics.median(times)
    rows = connection.execute("SELECT count(DISTINCT order_id) FROM read_parquet($files)", {"files": list(paths)}).fetchall()[0][0]
    assert rows == ROWS, f"{rows} rows are left of {ROWS}"
    return results


COMMANDS: dict[str, Callable[..., object]] = {"fresh": fresh, "compact": compact, "files": files, "copy": copy, "query": query}
print(json.dumps(COMMANDS[sys.argv[1]](*sys.argv[2:])))
