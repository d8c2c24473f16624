"""PyIceberg as the other reader and the other writer of onerow's tests."""

import base64
import datetime
import decimal
import json
import logging
import os
import sys
import traceback
import warnings
from collections.abc import Callable
from typing import TypedDict

import pyarrow as pa
from pyiceberg import types
from pyiceberg.catalog import Catalog, load_catalog
from pyiceberg.exceptions import CommitFailedException
from pyiceberg.expressions import EqualTo
from pyiceberg.io.pyarrow import ArrowScan
from pyiceberg.partitioning import PartitionField, PartitionSpec
from pyiceberg.schema import Schema
from pyiceberg.table import Table
from pyiceberg.transforms import IdentityTransform

NULL = "\u2400"

type Row = list[str]
type Json = None | bool | int | float | str | list[Json] | dict[str, Json]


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


def parse(text: str, arrow_type: pa.DataType) -> object:
    if text == NULL:
        return None
    if pa.types.is_integer(arrow_type):
        return int(text)
    if pa.types.is_floating(arrow_type):
        return float(text)
    if pa.types.is_decimal(arrow_type):
        return decimal.Decimal(text)
    if pa.types.is_date(arrow_type):
        return datetime.date.fromisoformat(text)
    if pa.types.is_timestamp(arrow_type):
        return datetime.datetime.fromisoformat(text)
    if pa.types.is_map(arrow_type):
        return list(json.loads(text).items())
    if pa.types.is_boolean(arrow_type) or pa.types.is_nested(arrow_type):
        return json.loads(text)
    return text


def spell(value: object) -> str:
    match value:
        case None:
            return NULL
        case bool() | dict() | list():
            return json.dumps(value, separators=(",", ":"), ensure_ascii=False, default=spell)
        case float():
            return spell_float(value)
        case decimal.Decimal():
            return format(value.normalize(decimal.Context(prec=38)), "f")
        case datetime.datetime():
            stamp = value.replace(tzinfo=value.tzinfo or datetime.UTC).astimezone(datetime.UTC)
            return stamp.replace(tzinfo=None).isoformat(timespec="microseconds").rstrip("0").rstrip(".") + "Z"
        case bytes():
            return value.hex()
    return str(value)


def spell_float(value: float) -> str:
    """As Go's shortest %g."""
    special = {"nan": "NaN", "inf": "+Inf", "-inf": "-Inf"}
    if repr(value) in special:
        return special[repr(value)]
    digits = decimal.Decimal(repr(value)).normalize()
    if -4 <= digits.adjusted() < 21:
        return format(digits, "f")
    mantissa, exponent = format(digits, "e").split("e")
    return f"{mantissa}e{int(exponent):+03d}"


def to_arrow(table: Table, rows: list[Row]) -> pa.Table:
    schema = table.schema().as_arrow()
    columns = [pa.array([parse(row[i], field.type) for row in rows], field.type) for i, field in enumerate(schema)]
    return pa.Table.from_arrays(columns, schema=schema)


def to_rows(data: pa.Table) -> list[Row]:
    columns = [column.to_pylist(maps_as_pydicts="strict") for column in data.columns]
    return [[spell(value) for value in row] for row in zip(*columns)]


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
    """Runs a test's own lines, which may leave a value in `result`."""
    name = tuple(request["Table"])
    scope = {**globals(), "catalog": catalog, "name": name, "result": None}
    if catalog.table_exists(name):
        scope["table"] = catalog.load_table(name)
    exec(request["Code"], scope)
    return scope["result"]


def answer(request: Request) -> Json:
    key = json.dumps(request["Catalog"])
    if key not in catalogs:
        properties = dict(request["Catalog"])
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


def main() -> None:
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    for line in sys.stdin:
        try:
            reply = json.dumps({"result": answer(json.loads(line))})
        except Exception:
            reply = json.dumps({"error": traceback.format_exc()})
        print(reply, flush=True)
    os._exit(0)


main()
