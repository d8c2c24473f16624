"""Computes a Parquet file's true statistics from its rows, to check the ones that onerow recorded."""

import decimal
import math
import os
from collections.abc import Iterator
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

# Times and dates are in nanoseconds, and text is its bytes.
type Comparable = int | float | bytes | decimal.Decimal

NANOS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1, "day": 86400 * 10**9}


@dataclass
class Facts:
    nulls: int
    nans: int
    # extremes holds the least and the greatest value that is neither NULL nor NaN, in every order that a reader uses.
    extremes: list[Comparable]


def is_ours(path: str) -> bool:
    return os.path.basename(path).startswith("onerow-")


def java_order(value: Comparable, is_uuid: bool = False) -> tuple[Comparable, ...]:
    """Java puts -0.0 below 0.0, and compares the halves of a UUID as signed numbers."""
    if isinstance(value, float):
        return value, math.copysign(1, value)
    if is_uuid:
        return int.from_bytes(value[:8], signed=True), int.from_bytes(value[8:], signed=True)
    return (value,)


def bound_faults(values: list[Comparable], lower: Comparable | None, upper: Comparable | None, is_uuid: bool = False) -> Iterator[str]:
    for value in values:
        if lower is not None and not (lower <= value and java_order(lower, is_uuid) <= java_order(value, is_uuid)):
            yield f"the lower bound {lower!r:.80} is above {value!r:.80}"
        if upper is not None and not (upper >= value and java_order(upper, is_uuid) >= java_order(value, is_uuid)):
            yield f"the upper bound {upper!r:.80} is below {value!r:.80}"


def nanos_per_tick(kind: pa.DataType) -> int | None:
    return NANOS.get("day" if pa.types.is_date(kind) else getattr(kind, "unit", ""))


def facts_of(column: pa.Array) -> Facts:
    if column.type in (pa.string_view(), pa.binary_view()):
        column = column.cast(pa.large_binary())
    kind, values, nans, more = column.type, column.drop_null(), 0, []
    if pa.types.is_floating(kind):
        values = values.cast(pa.float64())
        nans = pc.sum(pc.is_nan(values), min_count=0).as_py()
        values = values.filter(pc.invert(pc.is_nan(values)))
        more = values.filter(pc.equal(values, 0.0)).view(pa.int64()).unique().view(pa.float64()).to_pylist()
    elif pa.types.is_temporal(kind):
        values = values.view(pa.int32() if kind.bit_width == 32 else pa.int64())
    elif pa.types.is_string(kind) or pa.types.is_large_string(kind):
        values = values.cast(pa.large_binary())
    elif kind == pa.binary(16) and len(values):
        more = [pick(values.to_pylist(), key=lambda value: java_order(value, True)) for pick in (min, max)]
    extremes = list(pc.min_max(values).as_py().values()) if len(values) else []
    if tick := nanos_per_tick(kind):
        extremes = [ticks * tick for ticks in extremes]
    return Facts(column.null_count, nans, extremes + more)


def plain_columns(field: pa.Field, column: pa.Array, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], pa.Field, pa.Array]]:
    """Yields the primitive columns that are not inside a list or map."""
    if isinstance(column, pa.ExtensionArray):
        column = column.storage
    elif isinstance(column, pa.DictionaryArray):
        column = column.dictionary_decode()
    if pa.types.is_struct(column.type):
        for child, values in zip(column.type, column.flatten()):
            yield from plain_columns(child, values, (*path, field.name))
    elif not pa.types.is_nested(column.type):
        yield (*path, field.name), field, column


@dataclass
class StoredFile:
    rows: int
    # A column is under its path of names, and under its field id if it has one.
    columns: dict[tuple[str, ...] | int, Facts]
    footer_faults: list[str]


def footer_faults(chunk: pq.ColumnChunkMetaData, column: pa.Array) -> Iterator[str]:
    stats, kind = chunk.statistics, column.type
    if stats is None:
        return
    facts = facts_of(column)
    if stats.has_null_count and stats.null_count != facts.nulls:
        yield f"{stats.null_count} NULLs are counted, of {facts.nulls}"
    if not stats.has_min_max or pa.types.is_float16(kind):
        return
    if facts.nans:
        yield "there are bounds beside a NaN"
    bounds = [stats.min_raw, stats.max_raw]
    if pa.types.is_decimal(kind) or pa.types.is_unsigned_integer(kind):
        bounds = [stats.min, stats.max]
    elif tick := nanos_per_tick(kind):
        bounds = [ticks * tick for ticks in bounds]
    yield from bound_faults(facts.extremes, *bounds)


def read_stored(path: str) -> StoredFile | None:
    """Returns None for a file that the test has removed or damaged."""
    try:
        file = pq.ParquetFile(path, coerce_int96_timestamp_unit="us", page_checksum_verification=True)
        data = file.read(use_threads=False)
    except (OSError, pa.ArrowInvalid):
        return None
    stored = StoredFile(data.num_rows, {}, [])
    numbers = {file.schema.column(i).path: i for i in range(len(file.schema))}
    # A byte-for-byte copy has the footer of the file's first writer.
    footer_is_ours = file.metadata.created_by.startswith(("parquet-go", "onerow"))
    for top, chunks in zip(data.schema, data.columns):
        for names, field, column in plain_columns(top, chunks.combine_chunks()):
            stored.columns[names] = facts_of(column)
            if field_id := (field.metadata or {}).get(b"PARQUET:field_id"):
                stored.columns[int(field_id)] = stored.columns[names]
            first = 0
            for index in range(file.num_row_groups if footer_is_ours else 0):
                group = file.metadata.row_group(index)
                faults = footer_faults(group.column(numbers[".".join(names)]), column.slice(first, group.num_rows))
                stored.footer_faults += [f"{path}: in the footer, of {names}, {fault}" for fault in faults]
                first += group.num_rows
    return stored
