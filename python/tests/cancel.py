"""Stops two runs that wait for a lock: one by Ctrl-C, and one as Airflow does when it kills a task."""

import signal

import onerow
from airflow.sdk import DAG
from onerow.airflow import OnerowOperator


def when_waiting(stop):
    return lambda progress: progress.doing.startswith("waiting") and stop()


try:
    onerow.dedup("shop/public/orders", keys="id", progress=when_waiting(lambda: signal.raise_signal(signal.SIGINT)))
    raise AssertionError("not interrupted")
except KeyboardInterrupt as interruption:
    assert "Nothing was changed" in interruption.__notes__[0], interruption.__notes__

with DAG("killed"):
    operator = OnerowOperator(task_id="dedup", table="shop/public/orders", options={"keys": "id"})
operator._log_progress = when_waiting(operator.on_kill)
try:
    operator.execute({})
    raise AssertionError("not cancelled")
except onerow.Cancelled as error:
    assert not error.changed
