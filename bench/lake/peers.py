"""Times one job of DuckDB or delta-rs on the Parquet files in a folder, without Python's start. Prints one JSON value."""

import glob
import json
import os
import resource
import sys
import tempfile
import time
from collections.abc import Callable

import deltalake
import duckdb
import pyarrow.parquet as pq

QUERIES = {
    "floor": "SELECT count(*), {maxima}, max(epoch_us(updated_at)) FROM read_parquet($files)",
    "positions": """COPY (
        SELECT file_index, file_row_number FROM read_parquet($files)
        QUALIFY row_number() OVER (PARTITION BY {keys} ORDER BY updated_at DESC) > 1) TO '{output}'""",
    "prefer": """COPY (
        SELECT file_index, file_row_number FROM read_parquet($files)
        QUALIFY row_number() OVER (PARTITION BY {keys} ORDER BY status = 'paid' DESC, updated_at DESC) > 1) TO '{output}'""",
    "distinct": "COPY (SELECT DISTINCT * FROM read_parquet($files)) TO '{output}' (COMPRESSION zstd)",
    "rewrite": """COPY (
        SELECT t.* EXCLUDE (filename, file_row_number) FROM read_parquet($files, filename = true, file_row_number = true) t ANTI JOIN (
            SELECT filename, file_row_number FROM read_parquet($files, filename = true, file_row_number = true)
            QUALIFY row_number() OVER (PARTITION BY {keys} ORDER BY updated_at DESC) > 1) USING (filename, file_row_number))
        TO '{output}' (COMPRESSION zstd)""",
    "merge": "MERGE INTO t USING read_parquet($files) USING ({keys}) WHEN MATCHED THEN UPDATE WHEN NOT MATCHED THEN INSERT",
}


def duckdb_job(scratch: str, query: str, keys: str, files: list[str], batch: str) -> Callable[[], int]:
    connection = duckdb.connect(f"{scratch}/peer.duckdb", config={"temp_directory": scratch, "autoinstall_known_extensions": False})
    connection.execute("SET enable_progress_bar = false; SET preserve_insertion_order = false")
    if query == "merge":
        connection.execute("CREATE TABLE t AS FROM read_parquet($files)", {"files": files})
        connection.execute("CHECKPOINT")
        files = [batch]
    statement = QUERIES[query].format(keys=keys, maxima=f"max(hash({keys}))", output=f"{scratch}/out.parquet")
    return lambda: int(connection.execute(statement, {"files": files}).fetchall()[0][0])


def delta_merge(scratch: str, key: str, files: list[str], batch: str) -> Callable[[], int]:
    for number, path in enumerate(files):
        os.link(path, f"{scratch}/{number}.parquet")
    deltalake.convert_to_deltalake(scratch)
    merge = deltalake.DeltaTable(scratch).merge(pq.read_table(batch), f"t.{key} = b.{key}", source_alias="b", target_alias="t")
    return lambda: int(merge.when_matched_update_all().when_not_matched_insert_all().execute()["num_target_rows_updated"])


def main(folder: str, query: str, keys: str, batch: str) -> dict[str, float]:
    files = sorted(glob.glob(f"{folder}/part-*.parquet"))
    with tempfile.TemporaryDirectory(dir=os.path.dirname(folder)) as scratch:
        job = delta_merge(scratch, keys, files, batch) if query == "delta-rs" else duckdb_job(scratch, query, keys, files, batch)
        resident_before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        began = time.perf_counter()
        rows = job()
        seconds = time.perf_counter() - began
    return {"seconds": seconds, "peak_mib": (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - resident_before) // 1024, "rows": rows}


print(json.dumps(main(*sys.argv[1:])))
