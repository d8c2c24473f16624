"""Makes an Iceberg table of a shape that is hard on memory, and prints how many rows repeat a key.

Every data file has a deleted row, so that a backup cannot copy its bytes. No file has more than one row group.
"""

import json
import os
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from unittest import mock

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyiceberg.catalog.sql import SqlCatalog
from pyiceberg.manifest import DataFile, DataFileContent, FileFormat, ManifestContent, ManifestWriterV2
from pyiceberg.table import Table
from pyiceberg.typedef import Record

NAME = ("bench", "table")
type Columns = dict[str, pa.Array]


def numbers(rows: int, below: int) -> pa.Array:
    noise = pa.Array.from_buffers(pa.uint32(), rows, [None, pa.py_buffer(os.urandom(4 * rows))])
    return pc.shift_right(pc.multiply(noise.cast(pa.int64()), below), 32)


def wide(rows: int, columns: int) -> Columns:
    return {f"c{i}": numbers(rows, 10 ** (1 + i % 9)) for i in range(columns)}


def blobs(rows: int, size: int) -> Columns:
    return {"blob": pa.array([os.urandom(size) for _ in range(rows)])}


def nested(rows: int, depth: int) -> Columns:
    inner = numbers(rows, 1000)
    for _ in range(depth // 2):
        level = pa.StructArray.from_arrays([numbers(rows, 1000), inner], ["value", "inner"])
        inner = pa.ListArray.from_arrays(pa.array(range(rows + 1), pa.int32()), level)
    return {"tree": inner}


def plain(rows: int) -> Columns:
    return {"amount": numbers(rows, 10**9), "note": numbers(rows, 10**9).cast(pa.string())}


# For a scale: the number of data files, the rows of each, and their columns beside the keys.
SHAPES: dict[str, Callable[[int], tuple[int, int, Callable[[int], Columns]]]] = {
    "wide": lambda scale: (2, 15_000, lambda rows: wide(rows, 100 * scale)),
    "100KB": lambda scale: (2, 200 * scale, lambda rows: blobs(rows, 100_000)),
    "10MB": lambda scale: (2 * scale, 4, lambda rows: blobs(rows, 10_000_000)),
    "nested": lambda scale: (2, 100_000, lambda rows: nested(rows, 4 * scale)),
    "group": lambda scale: (1, 600_000 * scale, plain),
    "position": lambda scale: (20 * scale, 5000, plain),
    "vector": lambda scale: (200 * scale, 200, plain),
    "equality": lambda scale: (10 * scale, 20_000, plain),
}


def keys(file: int, rows: int) -> Columns:
    """Row 2 of every ten repeats the key of the row before it. So does row 4 of a file for `early`."""
    index = pa.array(range(rows))
    ids = pc.add(index, file * rows)
    repeats = pc.equal(pc.subtract(index, pc.multiply(pc.divide(index, 10), 10)), 2)
    return {
        "id": ids,
        "key": pc.subtract(ids, repeats.cast(pa.int64())),
        "early": pc.subtract(ids, pc.equal(index, 4).cast(pa.int64())),
        "kind": numbers(rows, 5),
    }


def write(table: Table, name: str, rows: pa.Table, content: DataFileContent) -> DataFile:
    path = f"{table.location().removeprefix('file://')}/{name}.parquet"
    pq.write_table(rows, path, row_group_size=len(rows), compression="zstd", store_schema=False)
    return DataFile.from_args(
        content=content,
        file_path=path,
        file_format=FileFormat.PARQUET,
        partition=Record(),
        record_count=len(rows),
        file_size_in_bytes=os.path.getsize(path),
        equality_ids=[1] if content == DataFileContent.EQUALITY_DELETES else None,
    )


def commit(table: Table, files: Iterable[DataFile], content: ManifestContent) -> None:
    """PyIceberg writes only manifests of data files by itself."""
    header = ManifestWriterV2._meta.fget
    with (
        mock.patch.object(ManifestWriterV2, "content", lambda _: content),
        mock.patch.object(ManifestWriterV2, "_meta", property(lambda writer: header(writer) | {"content": content.name.lower()})),
        table.transaction() as transaction,
        transaction.update_snapshot().fast_append() as append,
    ):
        for file in files:
            append.append_data_file(file)


def delete_files(table: Table, shape: str, data: list[DataFile]) -> Iterable[DataFile]:
    """They delete only rows whose position ends in 0, which no other row repeats."""
    paths, rows = sorted(file.file_path for file in data), data[0].record_count
    if shape == "equality":
        for number in range(20 * len(data)):
            # Like a stream of upserts, most of them name a key that the table never had.
            ids = [10 * (100 * number + i) for i in range(100)] + [-(1000 * number + i) - 1 for i in range(900)]
            yield write(
                table, f"deletes-{number}", pa.table([ids], table.schema().select("id").as_arrow()), DataFileContent.EQUALITY_DELETES
            )
        return
    for number in range(10 * len(data) if shape == "position" else 1):
        named = paths[number % len(paths) :: len(paths) // 20][:20] if shape == "position" else paths
        deletes = pa.table({"file_path": named, "pos": [10 * number % rows] * len(named)})
        yield write(table, f"deletes-{number}", deletes, DataFileContent.POSITION_DELETES)


def upgrade(catalog: SqlCatalog, table: Table) -> None:
    """PyIceberg cannot write version 3 by itself."""
    metadata = json.loads(Path(table.metadata_location.removeprefix("file://")).read_text())
    path = table.metadata_location.replace(".metadata.json", "-v3.metadata.json")
    Path(path.removeprefix("file://")).write_text(json.dumps(metadata | {"format-version": 3, "next-row-id": 0}))
    catalog.drop_table(NAME)
    catalog.register_table(NAME, path)


def make(folder: str, shape: str, scale: int) -> int:
    files, rows, columns = SHAPES[shape](scale)
    catalog = SqlCatalog("lake", uri=f"sqlite:///{folder}/catalog.db", warehouse=f"file://{folder}")
    catalog.create_namespace("bench")
    table = catalog.create_table(NAME, pa.table(keys(0, 1) | columns(1)).schema)
    schema = table.schema().as_arrow()
    data = [write(table, f"data-{i}", pa.table(keys(i, rows) | columns(rows)).cast(schema), DataFileContent.DATA) for i in range(files)]
    commit(table, data, ManifestContent.DATA)
    commit(table, delete_files(table, shape, data), ManifestContent.DELETES)
    if shape == "vector":
        upgrade(catalog, table)
    return files * len(range(2, rows, 10))


print(make(sys.argv[1], sys.argv[2], int(sys.argv[3])))
