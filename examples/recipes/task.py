"""A task for Airflow, Dagster, Prefect or cron: it raises unless the table is free of duplicates."""

import json
import subprocess


def deduplicate(table: str, keys: str) -> int:
    """Returns the number of rows removed. After a crash, a retry takes up the same run."""
    command = ["onerow", "dedup", table, "--keys", keys, "--max-removed-fraction", "0.1", "--json"]
    result = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    return int(result["rows_removed"])


if __name__ == "__main__":
    print(deduplicate("shop/public/orders", "order_id"), "removed")
