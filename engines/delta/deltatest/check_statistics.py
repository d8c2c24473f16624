"""Checks the statistics that onerow wrote. It is appended to arrowrows' measure.py."""

import datetime
import decimal
import glob
import json
import os
import struct
import urllib.parse
from collections.abc import Iterator

EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)

# Each plain column's type and field id, by its path of physical names.
type Kinds = dict[tuple[str, ...], tuple[str, int | None]]


def plain_kinds(fields: list[dict], by_id: bool, path: tuple[str, ...] = ()) -> Kinds:
    found: Kinds = {}
    for field in fields:
        mapping = field.get("metadata") or {}
        names = (*path, mapping.get("delta.columnMapping.physicalName", field["name"]))
        if isinstance(field["type"], str):
            found[names] = field["type"], mapping.get("delta.columnMapping.id") if by_id else None
        elif field["type"]["type"] == "struct":
            found |= plain_kinds(field["type"]["fields"], by_id, names)
    return found


def as_table_reads(value: Comparable, kind: str) -> Comparable:
    if kind.startswith("timestamp"):
        return value - value % 1000
    return float(value) if kind == "double" else value


def statistic(stats: dict, group: str, names: tuple[str, ...]) -> object:
    found = stats.get(group)
    for name in names:
        found = (found or {}).get(name)
    return found


def decode_statistic(stored: object, kind: str) -> Comparable | None:
    if stored is None:
        return None
    if kind == "string":
        return stored.encode()
    if kind in ("float", "double"):
        return float(stored) if kind == "double" else struct.unpack("f", struct.pack("f", float(stored)))[0]
    if kind == "date":
        return (datetime.date.fromisoformat(stored) - EPOCH.date()).days * NANOS["day"]
    if kind.startswith("timestamp"):
        instant = datetime.datetime.fromisoformat(stored)
        return (instant.replace(tzinfo=instant.tzinfo or datetime.UTC) - EPOCH) // datetime.timedelta(microseconds=1) * 1000
    return stored


def add_faults(path: str, stats: dict, kinds: Kinds) -> Iterator[str]:
    if (stored := read_stored(path)) is None:
        return
    yield from stored.footer_faults
    if stats.get("numRecords", stored.rows) != stored.rows:
        yield f"{path}: {stats['numRecords']} rows are counted, of {stored.rows}"
    for names, (kind, field_id) in kinds.items():
        if (facts := stored.columns.get(field_id or names)) is None:
            continue
        lower, upper = (decode_statistic(statistic(stats, group, names), kind) for group in ("minValues", "maxValues"))
        faults = list(bound_faults([as_table_reads(value, kind) for value in facts.extremes], lower, upper))
        if (nulls := statistic(stats, "nullCount", names)) not in (None, facts.nulls):
            faults.append(f"{nulls} NULLs are counted, of {facts.nulls}")
        if facts.nans and upper is not None:
            faults.append("the upper bound leaves NaN out")
        yield from (f"{path}: of {names}, {fault}" for fault in faults)


def log_faults(log: str) -> Iterator[str]:
    kinds: Kinds = {}
    seen = set()
    for name in sorted(glob.glob("[0-9]" * 20 + ".json", root_dir=log)):
        try:
            with open(f"{log}/{name}", "rb") as file:
                commit = [json.loads(line) for line in file]
            for metadata in (action["metaData"] for action in commit if "metaData" in action):
                by_id = (metadata.get("configuration") or {}).get("delta.columnMapping.mode") == "id"
                kinds = plain_kinds(json.loads(metadata["schemaString"])["fields"], by_id)
            adds = [(action["add"]["path"], action["add"].get("stats") or "{}") for action in commit if "add" in action]
            ours = {path: json.loads(stats, parse_float=decimal.Decimal) for path, stats in adds if is_ours(path) and path not in seen}
        except (OSError, ValueError, KeyError):  # The test has damaged it.
            continue
        seen |= ours.keys()
        for path, stats in ours.items():
            yield from add_faults(os.path.join(os.path.dirname(log), urllib.parse.unquote(path)), stats, kinds)


def statistics_faults(folder: str) -> list[str]:
    """Checks each table in or under the folder."""
    return [fault for log in glob.glob(f"{glob.escape(folder)}/**/_delta_log", recursive=True) for fault in log_faults(log)]
