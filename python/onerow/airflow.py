"""An operator for Apache Airflow 3."""

import dataclasses
from collections.abc import Callable, Mapping

from airflow.sdk import BaseOperator, Context
from airflow.sdk.exceptions import AirflowFailException

from . import Cancellation, Invalid, Refused, dedup, optimize, profile, scan, types, vacuum

Result = types.DedupResult | types.ScanResult | types.OptimizeResult | types.VacuumResult | types.ProfileResult
COMMANDS: dict[str, Callable[..., Result]] = {"dedup": dedup, "scan": scan, "optimize": optimize, "vacuum": vacuum, "profile": profile}


class OnerowOperator(BaseOperator):
    """Runs a command on a table, and returns its result as an XCom. Killing the task cancels the run."""

    template_fields = ("table", "options")

    def __init__(self, *, table: str, command: str = "dedup", options: Mapping[str, object] | None = None, **kwargs: object) -> None:
        super().__init__(**kwargs)
        if command not in COMMANDS:
            raise Invalid(f"command is {command!r}, and must be one of {', '.join(COMMANDS)}.")
        self.table = table
        self.command = command
        self.options = dict(options or {})
        self._cancellation: Cancellation | None = None

    def execute(self, context: Context) -> dict[str, object]:
        self._cancellation = Cancellation()
        try:
            result = COMMANDS[self.command](self.table, cancel=self._cancellation, progress=self._log_progress, **self.options)
        except (Invalid, Refused) as error:
            raise AirflowFailException(str(error)) from error  # A retry would get the same answer.
        self.log.info("%s", getattr(result, "summary", "Done."))
        return dataclasses.asdict(result)

    def on_kill(self) -> None:
        if self._cancellation is not None:
            self._cancellation.cancel()

    def _log_progress(self, progress: types.Progress) -> None:
        self.log.debug("%s: %s", progress.step, progress.doing)
