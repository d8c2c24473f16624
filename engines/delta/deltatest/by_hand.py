"""Writes the commits that delta-rs cannot: it writes no deletion vectors, and its compaction ignores them."""

import base64
import glob
import json
import os
import struct
import time
import urllib.parse
import uuid
import zlib

import pyarrow as pa
import pyarrow.parquet as pq

type Action = dict[str, Json]

Z85 = bytes.maketrans(
    b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~",
    b"0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#",
)


def commits(path: str) -> list[list[Action]]:
    names = sorted(glob.glob("[0-9]" * 20 + ".json", root_dir=f"{path}/_delta_log"))
    return [[json.loads(line) for line in open(f"{path}/_delta_log/{name}")] for name in names]


def actions(log: list[list[Action]], kind: str) -> list[Action]:
    return [action[kind] for commit in log for action in commit if kind in action]


def live_files(log: list[list[Action]]) -> list[Action]:
    files = {}
    for commit in log:
        for remove in actions([commit], "remove"):
            files.pop(remove["path"], None)
        files |= {add["path"]: add for add in actions([commit], "add")}
    return list(files.values())


def commit(path: str, changes: list[Action], version: int | None = None) -> None:
    """Raises FileExistsError if another writer has taken the version."""
    draft = f"{path}/_delta_log/.{uuid.uuid4()}"
    with open(draft, "w") as out:
        info = {"commitInfo": {"timestamp": int(time.time() * 1000), "operation": "WRITE"}}
        out.writelines(json.dumps(action) + "\n" for action in [info, *changes])
    try:
        os.link(draft, f"{path}/_delta_log/{len(commits(path)) if version is None else version:020}.json")
    finally:
        os.remove(draft)


def define(path: str, fields: list[Action], protocol: Action | None = None, partitions: list[str] = [], **properties: str) -> None:
    """Creates a table or replaces its metadata. Property names omit "delta." and use _ for a dot."""
    os.makedirs(f"{path}/_delta_log", exist_ok=True)
    earlier = actions(commits(path), "metaData")
    metadata = {
        "id": earlier[0]["id"] if earlier else str(uuid.uuid4()),
        "format": {"provider": "parquet", "options": {}},
        "schemaString": json.dumps({"type": "struct", "fields": fields}),
        "partitionColumns": partitions,
        "configuration": {"delta." + name.replace("_", "."): value for name, value in properties.items()},
    }
    commit(path, [{"protocol": protocol or {"minReaderVersion": 1, "minWriterVersion": 2}}, {"metaData": metadata}])


def column(name: str, kind: Json, metadata: Action = {}) -> Action:
    return {"name": name, "type": kind, "nullable": True, "metadata": metadata}


def features(reader: list[str], writer: list[str] = []) -> Action:
    protocol = {"minReaderVersion": 3 if reader else 1, "minWriterVersion": 7, "writerFeatures": reader + writer}
    return protocol | ({"readerFeatures": reader} if reader else {})


def new_file(path: str, data: pa.Table, partition: Action = {}, name: str = "", **more: Json) -> Action:
    name = name or f"part-{uuid.uuid4()}.parquet"
    os.makedirs(os.path.dirname(f"{path}/{name}"), exist_ok=True)
    pq.write_table(data, f"{path}/{name}")
    add = {
        "path": urllib.parse.quote(name),
        "partitionValues": partition,
        "size": os.path.getsize(f"{path}/{name}"),
        "modificationTime": int(time.time() * 1000),
        "dataChange": True,
        "stats": json.dumps({"numRecords": data.num_rows}),
    }
    return {"add": add | more}


def removal(add: Action, data_change: bool = True) -> Action:
    remove = {key: add[key] for key in ("path", "partitionValues", "size", "deletionVector") if key in add}
    return {"remove": remove | {"deletionTimestamp": int(time.time() * 1000), "dataChange": data_change}}


def vector(path: str, dead: list[int], storage: str) -> Action:
    """Holds up to 4,096 positions below 65,536, as Roaring's simplest container does."""
    data = struct.pack(f"<IQIIIHHI{len(dead)}H", 1681511377, 1, 0, 12346, 1, 0, len(dead) - 1, 16, *sorted(dead))
    described = {"storageType": storage, "sizeInBytes": len(data), "cardinality": len(dead)}
    if storage == "i":
        return described | {"pathOrInlineDv": base64.b85encode(data, pad=True).translate(Z85).decode()}
    name = uuid.uuid4()
    file = f"{path}/ab/deletion_vector_{name}.bin"
    os.makedirs(f"{path}/ab", exist_ok=True)
    with open(file, "wb") as out:
        out.write(b"\1" + struct.pack(">I", len(data)) + data + struct.pack(">I", zlib.crc32(data)))
    place = "ab" + base64.b85encode(name.bytes).translate(Z85).decode() if storage == "u" else "file://" + urllib.parse.quote(file)
    return described | {"pathOrInlineDv": place, "offset": 1}


def marked(path: str, add: Action, dead: list[int], storage: str = "u") -> list[Action]:
    stats = json.dumps(json.loads(add["stats"]) | {"tightBounds": False})
    return [removal(add), {"add": add | {"deletionVector": vector(path, dead, storage), "stats": stats, "dataChange": True}}]
