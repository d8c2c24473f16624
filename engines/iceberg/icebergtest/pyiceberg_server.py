"""Serves PyIceberg to onerow's tests as an independent reader and writer. It is appended to arrowrows."""

import base64
import json
import logging
import os
import warnings
from collections.abc import Callable
from typing import TypedDict

import pyarrow as pa
from pyiceberg import types
from pyiceberg.catalog import Catalog, load_catalog
from pyiceberg.exceptions import CommitFailedException
from pyiceberg.expressions import EqualTo
from pyiceberg.io.pyarrow import ArrowScan, PyArrowFileIO
from pyiceberg.partitioning import PartitionField, PartitionSpec
from pyiceberg.schema import Schema
from pyiceberg.table import Table
from pyiceberg.transforms import IdentityTransform


class Cell(TypedDict):
    Column: str
    Value: str


class Request(TypedDict, total=False):
    Do: str
    Catalog: dict[str, str]
    Table: list[str]
    Columns: list[dict[str, str]]
    Identifier: list[str]
    PartitionBy: str
    Location: str
    Properties: dict[str, str]
    Rows: list[Row]
    Match: Cell
    Set: Cell
    Code: str
    Path: str


class AzureFileIO(PyArrowFileIO):
    """Works around PyIceberg, which treats all of container@host as the container's name."""

    @staticmethod
    def parse_location(location: str, properties: dict[str, str] = {}) -> tuple[str, str, str]:
        scheme, netloc, path = PyArrowFileIO.parse_location(location, properties)
        return scheme, netloc, netloc.partition("@")[0] + path.removeprefix(netloc)


def iceberg_type(name: str, free_id: int) -> types.IcebergType:
    return {
        "int": types.LongType(),
        "float": types.DoubleType(),
        "decimal": types.DecimalType(24, 4),
        "text": types.StringType(),
        "json": types.StringType(),
        "bool": types.BooleanType(),
        "date": types.DateType(),
        "timestamp": types.TimestamptzType(),
        "struct": types.StructType(
            types.NestedField(free_id, "n", types.LongType()), types.NestedField(free_id + 1, "s", types.StringType())
        ),
        "int-list": types.ListType(free_id, types.LongType(), element_required=False),
        "no-equality": types.MapType(free_id, types.StringType(), free_id + 1, types.LongType(), value_required=False),
    }[name]


def to_arrow(table: Table, rows: list[Row]) -> pa.Table:
    return from_rows(table.schema().as_arrow(), rows)


def read_in_order(table: Table) -> list[Row]:
    snapshot = table.current_snapshot()
    if snapshot is None:
        return []
    manifests = reversed(snapshot.manifests(table.io))
    entries = [entry for manifest in manifests for entry in manifest.fetch_manifest_entry(table.io)]
    written = {entry.data_file.file_path: (entry.sequence_number or 0, i) for i, entry in enumerate(entries)}
    scan = table.scan()
    tasks = sorted(scan.plan_files(), key=lambda task: written[task.file.file_path])
    return to_rows(ArrowScan(table.metadata, table.io, scan.projection(), scan.row_filter).to_table(tasks))


def updated_rows(table: Table, request: Request) -> list[Row]:
    names = [field.name for field in table.schema().fields]
    match, change = request["Match"], request["Set"]
    rows = [row for row in read_in_order(table) if row[names.index(match["Column"])] == match["Value"]]
    for row in rows:
        row[names.index(change["Column"])] = change["Value"]
    return rows


def matching(table: Table, cell: Cell) -> EqualTo:
    return EqualTo(cell["Column"], parse(cell["Value"], table.schema().as_arrow().field(cell["Column"]).type))


def create(catalog: Catalog, request: Request) -> None:
    columns, identifier = request["Columns"], request.get("Identifier", [])
    fields = [
        types.NestedField(i, column["Name"], iceberg_type(column["Type"], 1000 + 2 * i), required=column["Name"] in identifier)
        for i, column in enumerate(columns, start=1)
    ]
    schema = Schema(*fields, identifier_field_ids=[field.field_id for field in fields if field.required])
    by = [field for field in fields if field.name == request.get("PartitionBy")]
    spec = PartitionSpec(*(PartitionField(field.field_id, 1000, IdentityTransform(), field.name) for field in by))
    catalog.create_namespace_if_not_exists(tuple(request["Table"][:-1]))
    catalog.create_table(tuple(request["Table"]), schema, request["Location"] or None, spec, properties=dict(request["Properties"]))


def update(table: Table, request: Request) -> None:
    if rows := updated_rows(table, request):
        table.overwrite(to_arrow(table, rows), overwrite_filter=matching(table, request["Match"]))


def compact(table: Table, _: Request) -> None:
    if rows := read_in_order(table):
        table.overwrite(to_arrow(table, rows))


def as_stream(table: Table, rows: list[Row]) -> str:
    data, sink = to_arrow(table, rows), pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, data.schema) as writer:
        writer.write_table(data)
    return base64.b64encode(sink.getvalue()).decode()


ON_TABLE: dict[str, Callable[[Table, Request], Json]] = {
    "append": lambda table, request: table.append(to_arrow(table, request.get("Rows", []))),
    "delete": lambda table, request: table.delete(matching(table, request["Match"])),
    "update": update,
    "compact": compact,
    "rows": lambda table, _: read_in_order(table),
    "updated rows": updated_rows,
    "version": lambda table, _: str(table.metadata.current_snapshot_id),
    "as stream": lambda table, request: as_stream(table, request.get("Rows", [])),
}

catalogs: dict[str, Catalog] = {}


def run_code(catalog: Catalog, request: Request) -> Json:
    """Runs a test's Python code, which may return a value in `result`."""
    name = tuple(request["Table"])
    scope = {**globals(), "catalog": catalog, "name": name, "result": None}
    if catalog.table_exists(name):
        scope["table"] = catalog.load_table(name)
    exec(request["Code"], scope)
    return scope["result"]


def answer(request: Request) -> Json:
    if request["Do"] == "check statistics":
        return statistics_faults(request["Path"])
    key = json.dumps(request["Catalog"])
    if key not in catalogs:
        properties = dict(request["Catalog"])
        if "adls.account-name" in properties:
            properties["py-io-impl"] = "__main__.AzureFileIO"
        catalogs[key] = load_catalog(properties.pop("name"), **properties)
    catalog, name = catalogs[key], tuple(request.get("Table", []))
    match request["Do"]:
        case "open":
            return None
        case "create":
            return create(catalog, request)
        case "drop":
            return catalog.drop_table(name)
        case "tables":
            return [table[-1] for table in catalog.list_tables(name)]
        case "run":
            return run_code(catalog, request)
    while True:
        try:
            return ON_TABLE[request["Do"]](catalog.load_table(name), request)
        except CommitFailedException:
            continue


warnings.simplefilter("ignore")
logging.disable(logging.WARNING)
serve(answer)
