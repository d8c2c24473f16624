"""Checks the metrics and partition summaries that onerow wrote. It is appended to arrowrows' measure.py."""

import decimal
import glob
import json
import math
import os
import struct
import uuid
from collections.abc import Iterator
from unittest import mock

from pyiceberg.avro.decoder import StreamingBinaryDecoder
from pyiceberg.io.pyarrow import PyArrowFileIO
from pyiceberg.manifest import DataFile, DataFileContent, ManifestFile, read_manifest_list

# A field's path of names, and its type as written in the metadata.
type Fields = dict[int, tuple[tuple[str, ...], str]]


def plain_fields(fields: list[dict], path: tuple[str, ...] = ()) -> Fields:
    found: Fields = {}
    for field in fields:
        if isinstance(field["type"], str):
            found[field["id"]] = (*path, field["name"]), field["type"]
        elif field["type"]["type"] == "struct":
            found |= plain_fields(field["type"]["fields"], (*path, field["name"]))
    return found


def tick_of(kind: str) -> int:
    return NANOS["day"] if kind == "date" else 1000 if kind.startswith("time") and not kind.endswith("_ns") else 1


def decode_bound(stored: bytes | None, kind: str) -> Comparable | None:
    if stored is None or kind in ("string", "binary", "uuid") or kind.startswith("fixed"):
        return stored
    if kind in ("float", "double"):
        return struct.unpack("<f" if len(stored) == 4 else "<d", stored)[0]
    if kind.startswith("decimal"):
        return decimal.Decimal(f"{int.from_bytes(stored, signed=True)}e-{int(kind.split(',')[1].strip(' )'))}")
    number = int.from_bytes(stored, "little", signed=True)
    # A date that has since become a timestamp still has four bytes.
    return number * tick_of("date" if len(stored) == 4 and kind.startswith("timestamp") else kind)


def column_faults(file: DataFile, field_id: int, kind: str, facts: Facts) -> Iterator[str]:
    lower, upper = (decode_bound((bounds or {}).get(field_id), kind) for bounds in (file.lower_bounds, file.upper_bounds))
    yield from bound_faults(facts.extremes, lower, upper, kind == "uuid")
    counts = {"NULLs": (file.null_value_counts, facts.nulls), "values": (file.value_counts, file.record_count)}
    if kind in ("float", "double"):
        counts["NaNs"] = file.nan_value_counts, facts.nans
    for name, (recorded, actual) in counts.items():
        count = (recorded or {}).get(field_id)
        if count not in (None, actual) or count is None and upper is not None and name != "values":
            yield f"{count} {name} are counted, of {actual}"


def file_faults(file: DataFile, fields: Fields) -> Iterator[str]:
    if (stored := read_stored(file.file_path.removeprefix("file://"))) is None:
        return
    yield from stored.footer_faults
    if stored.rows != file.record_count:
        yield f"{file.file_path}: {file.record_count} rows are counted, of {stored.rows}"
    has_ids = any(isinstance(key, int) for key in stored.columns)
    for field_id, (names, kind) in fields.items():
        if facts := stored.columns.get(field_id if has_ids else names):
            yield from (f"{file.file_path}: of {names}, {fault}" for fault in column_faults(file, field_id, kind, facts))


def partition_value(value: object, kind: str) -> Comparable:
    if isinstance(value, str):
        return value.encode()
    if isinstance(value, uuid.UUID):
        return value.bytes
    return value * tick_of(kind) if isinstance(value, int) else value


def summary_faults(manifest: ManifestFile, files: list[DataFile], spec: list[dict], fields: Fields) -> Iterator[str]:
    for i, (summary, field) in enumerate(zip(manifest.partitions or [], spec)):
        keeps_type = field["transform"] == "identity" or field["transform"].startswith("truncate")
        kind = fields[field["source-id"]][1] if keeps_type else "int"
        values = [partition_value(file.partition[i], kind) for file in files if file.partition[i] is not None]
        numbers = [value for value in values if not (isinstance(value, float) and math.isnan(value))]
        lower, upper = decode_bound(summary.lower_bound, kind), decode_bound(summary.upper_bound, kind)
        faults = list(bound_faults(numbers, lower, upper, kind == "uuid"))
        if len(values) < len(files) and not summary.contains_null:
            faults.append("NULL is left out")
        if len(numbers) < len(values) and summary.contains_nan is False:
            faults.append("NaN is left out")
        if numbers and None in (summary.lower_bound, summary.upper_bound):
            faults.append("there are no bounds, which Java takes for no values")
        yield from (f"{manifest.manifest_path}: in the summary of {field['name']}, {fault}" for fault in faults)


def table_faults(metadata: dict) -> Iterator[str]:
    io, seen, fields = PyArrowFileIO(), set(), {}
    for schema in metadata.get("schemas", [metadata.get("schema", {"fields": []})]):
        fields |= plain_fields(schema["fields"])
    specs = {spec["spec-id"]: spec["fields"] for spec in metadata.get("partition-specs", [])}
    for snapshot in metadata.get("snapshots") or []:
        if not any(key.startswith("onerow") for key in snapshot.get("summary", {})):
            continue
        try:
            # PyArrow would decode the escapes in a URL.
            listed = read_manifest_list(io.new_input(snapshot["manifest-list"].removeprefix("file://")))
            ours = [manifest for manifest in listed if manifest.added_snapshot_id == snapshot["snapshot-id"]]
            entries = [manifest.fetch_manifest_entry(io, discard_deleted=False) for manifest in ours]
        except Exception:  # The test has removed or damaged a file. Reading the table's rows shows any other cause.
            continue
        for manifest, held in zip(ours, entries):
            files = [entry.data_file for entry in held]
            yield from summary_faults(manifest, files, specs[manifest.partition_spec_id], fields)
            for file in files:
                if file.content == DataFileContent.DATA and is_ours(file.file_path) and file.file_path not in seen:
                    seen.add(file.file_path)
                    yield from file_faults(file, fields)


def statistics_faults(folder: str) -> list[str]:
    """Checks the newest metadata of each table under the folder."""
    paths = glob.glob(f"{glob.escape(folder)}/**/*.metadata.json", recursive=True)
    faults = []
    for path in {os.path.dirname(path): path for path in sorted(paths, key=lambda path: (os.path.getmtime(path), path))}.values():
        try:
            with open(path, "rb") as file:
                metadata = json.load(file)
        except (OSError, ValueError):  # The test has damaged or compressed it.
            continue
        # PyIceberg's compiled decoder narrows doubles to floats.
        with mock.patch("pyiceberg.avro.file.new_decoder", StreamingBinaryDecoder):
            faults += table_faults(metadata)
    return faults
