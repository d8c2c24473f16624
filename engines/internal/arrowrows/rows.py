"""Turns the conformance suite's rows into Arrow's and back."""

import datetime
import decimal
import json

import pyarrow as pa

NULL = "\u2400"

type Row = list[str]
type Json = None | bool | int | float | str | list[Json] | dict[str, Json]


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


def format_value(value: object) -> str:
    match value:
        case None:
            return NULL
        case bool() | dict() | list():
            return json.dumps(value, separators=(",", ":"), ensure_ascii=False, default=format_value)
        case float():
            return format_float(value)
        case decimal.Decimal():
            return format(value.normalize(decimal.Context(prec=38)), "f")
        case datetime.datetime():
            stamp = value.replace(tzinfo=value.tzinfo or datetime.UTC).astimezone(datetime.UTC)
            return stamp.replace(tzinfo=None).isoformat(timespec="microseconds").rstrip("0").rstrip(".") + "Z"
        case bytes():
            return value.hex()
    return str(value)


def format_float(value: float) -> str:
    """Formats a float like Go's shortest %g."""
    special = {"nan": "NaN", "inf": "+Inf", "-inf": "-Inf"}
    if repr(value) in special:
        return special[repr(value)]
    digits = decimal.Decimal(repr(value)).normalize()
    if -4 <= digits.adjusted() < 21:
        return format(digits, "f")
    mantissa, exponent = format(digits, "e").split("e")
    return f"{mantissa}e{int(exponent):+03d}"


def from_rows(schema: pa.Schema, rows: list[Row]) -> pa.Table:
    columns = [pa.array([parse(row[i], field.type) for row in rows], field.type) for i, field in enumerate(schema)]
    return pa.Table.from_arrays(columns, schema=schema)


def to_rows(data: pa.Table) -> list[Row]:
    columns = [column.to_pylist(maps_as_pydicts="strict") for column in data.columns]
    return [[format_value(value) for value in row] for row in zip(*columns)]
