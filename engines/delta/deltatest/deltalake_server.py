"""Serves delta-rs to tests as an independent reader and writer. It is appended to arrowrows, by_hand.py and places.py."""

import json
import os
import urllib.parse
from collections.abc import Callable
from typing import TypedDict

import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import CommitProperties, DeltaTable, QueryBuilder, write_deltalake
from deltalake.exceptions import CommitFailedError

ONE_TRY = CommitProperties(max_commit_retries=0)

ARROW_TYPES = {
    "int": pa.int64(),
    "float": pa.float64(),
    "decimal": pa.decimal128(24, 4),
    "text": pa.string(),
    "json": pa.string(),
    "bool": pa.bool_(),
    "date": pa.date32(),
    "timestamp": pa.timestamp("us", "UTC"),
    "struct": pa.struct([("n", pa.int64()), ("s", pa.string())]),
    "int-list": pa.list_(pa.int64()),
    "no-equality": pa.map_(pa.string(), pa.int64()),
}


class Request(TypedDict, total=False):
    Do: str
    Path: str
    Storage: dict[str, str]
    Columns: list[dict[str, str]]
    PartitionBy: str
    Properties: dict[str, str] | None
    Rows: list[Row]
    Match: dict[str, str]
    Set: dict[str, str]
    Code: str


def query(table: DeltaTable, sql: str = "select * from t") -> pa.Table:
    """Reads with SQL, the only API in which delta-rs applies deletion vectors and column mapping."""
    return pa.table(QueryBuilder().register("t", table).execute(sql).read_all())


def schema_of(table: DeltaTable) -> pa.Schema:
    return pa.schema(table.schema().to_arrow())


def create(request: Request, options: dict[str, str] | None) -> None:
    schema = pa.schema([(column["Name"], ARROW_TYPES[column["Type"]]) for column in request["Columns"]])
    by = request["PartitionBy"] or None
    DeltaTable.create(request["Path"], schema, partition_by=by, configuration=request["Properties"], storage_options=options)


def append(table: DeltaTable, request: Request) -> None:
    write_deltalake(table, from_rows(schema_of(table), request.get("Rows", [])), mode="append")


def literal(table: DeltaTable, cell: dict[str, str]) -> str:
    if cell["Value"] == NULL:
        return "NULL"
    is_text = pa.types.is_string(schema_of(table).field(cell["Column"]).type)
    return "'" + cell["Value"].replace("'", "''") + "'" if is_text else cell["Value"]


def change(table: DeltaTable, request: Request) -> None:
    if "deletionVectors" in (table.protocol().writer_features or []):
        change_by_hand(table, request)
    elif request["Do"] == "compact":
        table.optimize.compact(commit_properties=ONE_TRY)
    else:
        matches = f'"{request["Match"]["Column"]}" = {literal(table, request["Match"])}'
        if request["Do"] == "delete":
            table.delete(matches, commit_properties=ONE_TRY)
        else:
            updates = {f'"{request["Set"]["Column"]}"': literal(table, request["Set"])}
            table.update(updates, predicate=matches, commit_properties=ONE_TRY)


def change_by_hand(table: DeltaTable, request: Request) -> None:
    path, names, do = request["Path"], schema_of(table).names, request["Do"]
    masks = {
        os.path.basename(urllib.parse.unquote(entry["filepath"])): entry["selection_vector"]
        for entry in pa.table(table.deletion_vectors().read_all()).to_pylist()
    }
    changes, moved = [], []
    for add in live_files(commits(path)[: table.version() + 1]):
        name = urllib.parse.unquote(add["path"])
        data = pq.ParquetFile(f"{path}/{name}").read()
        rows = [dict(zip(data.column_names, row)) | {k: v or NULL for k, v in add["partitionValues"].items()} for row in to_rows(data)]
        dead = [i for i, alive in enumerate(masks.get(os.path.basename(name), [])) if not alive]
        live = sorted(set(range(len(rows))) - set(dead))
        hit = [i for i in live if do == "compact" or rows[i][request["Match"]["Column"]] == request["Match"]["Value"]]
        moved += [rows[i] for i in hit if do != "delete"]
        if hit:
            changes += [removal(add, do != "compact")] if hit == live else marked(path, add, dead + hit)
    by, partitions = table.metadata().partition_columns, {}
    for row in moved:
        row |= {request["Set"]["Column"]: request["Set"]["Value"]} if do == "update" else {}
        partitions.setdefault(tuple(row[name] for name in by), []).append([row[name] for name in names])
    for values, rows in partitions.items():
        partition = {name: None if value == NULL else value for name, value in zip(by, values)}
        changes.append(new_file(path, from_rows(schema_of(table), rows).drop_columns(by), partition, dataChange=do != "compact"))
    if changes:
        commit(path, changes, table.version() + 1)


ON_TABLE: dict[str, Callable[[DeltaTable, Request], Json]] = {
    "append": append,
    "delete": change,
    "update": change,
    "compact": change,
    "rows": lambda table, _: to_rows(query(table)),
}


def answer(request: Request) -> Json:
    path, place = request["Path"], place_of(json.dumps(request.get("Storage", {})))
    if request["Do"] == "check statistics":
        return statistics_faults(path)
    if request["Do"] == "names":
        return place.names(path)
    if request["Do"] == "drop":
        return place.drop(path)
    if (plain := urllib.parse.unquote(path)) != path:
        # delta-rs cannot open a folder with a URL escape in its name, so use another name temporarily.
        if os.path.exists(path):
            os.rename(path, plain)
        result = answer(request | {"Path": plain})
        os.rename(plain, path)
        return result
    if request["Do"] == "create":
        return create(request, place.options)
    if request["Do"] == "run":
        scope = {**globals(), "path": path, "options": place.options, "result": None}
        exec(request["Code"], scope)
        return scope["result"]
    while True:
        try:
            return ON_TABLE[request["Do"]](DeltaTable(path, storage_options=place.options), request)
        except (CommitFailedError, FileExistsError):
            continue


os.environ["RUST_BACKTRACE"] = "0"
serve(answer)
