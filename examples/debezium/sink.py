"""Stands in for a sink that can only append. With a file of Debezium events it appends them; with none it shows the table."""

import json
import os
import sys
from pathlib import Path

import pyarrow as pa
from pyiceberg.catalog.sql import SqlCatalog

ACCOUNT = pa.struct([("id", pa.int64()), ("owner", pa.string()), ("balance", pa.int64())])
ENVELOPE = pa.schema([("op", pa.string()), ("before", ACCOUNT), ("after", ACCOUNT), ("source", pa.struct([("lsn", pa.int64())]))])

catalog = SqlCatalog("dwh", uri=f"sqlite:///{os.getcwd()}/catalog.db", warehouse=f"file://{os.getcwd()}/warehouse")
catalog.create_namespace_if_not_exists("cdc")
table = catalog.create_table_if_not_exists("cdc.accounts", ENVELOPE)
if len(sys.argv) > 1:
    events = [json.loads(line) for line in Path(sys.argv[1]).read_text().splitlines()]
    table.append(pa.Table.from_pylist(events, ENVELOPE))
else:
    for row in sorted(table.scan().to_arrow().to_pylist(), key=lambda row: row["source"]["lsn"]):
        print(row["source"]["lsn"], row["op"], row["after"])
