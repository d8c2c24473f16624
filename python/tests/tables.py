"""Runs with the installed wheel, beside PyIceberg or delta-rs. e2e/python_test.go starts it."""

import pathlib
import sys

import onerow
import pyarrow as pa

rows = pa.table({"id": [1, 1, 2], "version": [1, 2, 1], "note": ["<b>", "${HOME}", None]})
if sys.argv[1] == "iceberg":
    from pyiceberg.catalog.sql import SqlCatalog

    catalog = SqlCatalog("My_Lake", uri="sqlite:///catalog.db", warehouse=pathlib.Path.cwd().as_uri())
    catalog.create_namespace("sales")
    table = catalog.create_table("sales.orders", rows.schema)
    table.append(rows)

    def versions():
        return sorted(table.refresh().scan().to_arrow()["version"].to_pylist())
else:
    import deltalake

    deltalake.write_deltalake("my orders", rows)
    table = deltalake.DeltaTable("my orders")
    assert onerow.profile(pathlib.Path("my orders")).tables[0].rows == 3

    def versions():
        return sorted(deltalake.DeltaTable("my orders").to_pyarrow_table()["version"].to_pylist())


def failure(kind, **options):
    try:
        onerow.dedup(table, **options)
    except kind as error:
        assert not error.changed
        return error
    raise AssertionError(f"no {kind}")


scan = onerow.scan(table, keys=["id"], latest="version", samples=1)
assert (scan.rows_to_remove, scan.copies[0].from_, scan.samples[0].columns[2].values) == (1, 2, ["${HOME}", "<b>"]), scan
assert "&lt;b&gt;" in scan._repr_html_() and "1 (33.3%)" in scan._repr_html_()
assert 'no column "idd"' in str(failure(onerow.Invalid, keys="idd"))
assert failure(onerow.Refused, keys="id", max_removed_fraction=0.1).code == "max_removed_fraction"

result = onerow.dedup(table, keys="*", except_=["version", "note"], latest="version", backup=False)
assert result.rows_removed == 1 and versions() == [1, 2], result
assert onerow.undo(result.run_id, table).rows_restored == 1 and versions() == [1, 1, 2]
assert onerow.optimize(table, zorder=["id"]).files_after == 1
assert onerow.vacuum(table, dry_run=True).files_deleted == 0
