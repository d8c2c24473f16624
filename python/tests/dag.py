"""A DAG that e2e/python_test.go runs with `airflow dags test`."""

from airflow.sdk import DAG, task
from onerow.airflow import OnerowOperator

with DAG("orders", params={"table": "shop/public/orders"}):
    dedup = OnerowOperator(task_id="dedup", table="{{ params.table }}", options={"keys": ["id"], "latest": "version"})

    @task
    def check(result):
        assert result["rows_removed"] == 3, result

    check(dedup.output)
