"""Appends a change log to a table at a steady pace. Prints a line of JSON about the table after each tenth of it."""

import json
import os
import random
import sys
import time
from collections.abc import Iterable

import pyarrow as pa

KEYS, CHANGES_PER_COMMIT, COMMITS_PER_SECOND, RETENTION_SECONDS = 20_000, 100, 4, 60
SCHEMA = pa.schema([("id", pa.int64()), ("lsn", pa.int64()), ("op", pa.string()), ("note", pa.string())])


class Iceberg:
    metadata_folder = "metadata"

    def __init__(self, folder: str) -> None:
        from pyiceberg.catalog.sql import SqlCatalog

        catalog = SqlCatalog("lake", uri=f"sqlite:///{folder}/catalog.db", warehouse=f"file://{folder}")
        catalog.create_namespace("bench")
        properties = {"history.expire.max-snapshot-age-ms": str(1000 * RETENTION_SECONDS)}
        self.table = catalog.create_table("bench.changes", SCHEMA, properties=properties)

    def append(self, rows: pa.Table) -> None:
        from pyiceberg.exceptions import CommitFailedException

        while True:
            try:
                self.table.refresh().append(rows)
                return
            except CommitFailedException:
                continue

    def counts(self) -> dict[str, int]:
        snapshot = self.table.refresh().current_snapshot()
        return {
            "versions": len(self.table.snapshots()),
            "data_files": int(snapshot.summary["total-data-files"]),
            "delete_files": int(snapshot.summary["total-delete-files"]),
        }

    def read(self) -> pa.Table:
        return self.table.refresh().scan().to_arrow()


class Delta:
    metadata_folder = "_delta_log"

    def __init__(self, folder: str) -> None:
        from deltalake import DeltaTable

        self.path, retention = f"{folder}/bench/changes", f"interval {RETENTION_SECONDS} seconds"
        properties = {"delta.deletedFileRetentionDuration": retention, "delta.logRetentionDuration": retention}
        self.table = DeltaTable.create(self.path, SCHEMA, configuration=properties)

    def append(self, rows: pa.Table) -> None:
        from deltalake import write_deltalake
        from deltalake.exceptions import CommitFailedError

        while True:
            try:
                write_deltalake(self.path, rows, mode="append")
                return
            except CommitFailedError:
                continue

    def counts(self) -> dict[str, int]:
        from deltalake import DeltaTable

        commits = [name for name in os.listdir(f"{self.path}/_delta_log") if name.endswith(".json")]
        return {"versions": len(commits), "data_files": len(DeltaTable(self.path).file_uris()), "delete_files": 0}

    def read(self) -> pa.Table:
        from deltalake import DeltaTable

        return DeltaTable(self.path).to_pyarrow_table()


def size_of(folder: str) -> int:
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            try:
                total += os.path.getsize(os.path.join(parent, name))
            except FileNotFoundError:  # A vacuum has just deleted it.
                continue
    return total


def feed(table: Iceberg | Delta, path: str, commits: int) -> None:
    dice, latest, lsn = random.Random(1), dict[int, tuple[int, str]](), 0

    def append(changes: Iterable[tuple[int, str]]) -> None:
        nonlocal lsn
        rows = []
        for key, op in changes:
            lsn += 1
            latest[key] = (lsn, op)
            rows.append({"id": key, "lsn": lsn, "op": op, "note": f"{dice.getrandbits(128):032x}"})
        table.append(pa.Table.from_pylist(rows, SCHEMA))

    append((key, "c") for key in range(KEYS))
    print("{}", flush=True)
    input()  # The follow has begun.
    for commit in range(1, commits + 1):
        began = time.monotonic()
        append((dice.randrange(KEYS), "d" if dice.random() < 0.1 else "u") for _ in range(CHANGES_PER_COMMIT))
        time.sleep(max(0, began + 1 / COMMITS_PER_SECOND - time.monotonic()))
        if commit % (commits // 10) == 0:
            sizes = {"metadata_bytes": size_of(f"{path}/{table.metadata_folder}"), "bytes": size_of(path)}
            print(json.dumps({"commits": commit} | table.counts() | sizes), flush=True)
    input()  # The follow has caught up.
    found = sorted((row["id"], row["lsn"]) for row in table.read().to_pylist())
    assert found == sorted((key, at) for key, (at, op) in latest.items() if op != "d"), "the table is not what the log says"


engine, folder, commits = sys.argv[1:]
feed(Iceberg(folder) if engine == "iceberg" else Delta(folder), f"{folder}/bench/changes", int(commits))
