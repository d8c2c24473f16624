"""Runs the program, and reads what it prints."""

import dataclasses
import functools
import importlib.metadata
import json
import logging
import os
import signal
import subprocess
import tempfile
import typing
from collections.abc import Callable, Mapping
from typing import IO, TypeVar

from . import _errors
from ._tables import Table, locate
from .types import Progress

OnProgress = Callable[[Progress], object] | None
Result = TypeVar("Result")

log = logging.getLogger("onerow")


class Cancellation:
    """Cancels a call from another thread or from a signal handler. The call ends once the run has said what it changed."""

    def __init__(self) -> None:
        self._is_cancelled = False
        self._process: subprocess.Popen[str] | None = None

    def cancel(self) -> None:
        # A second signal would make the program leave without waiting for the run.
        if not self._is_cancelled:
            self._is_cancelled = True
            self._signal()

    def _attach(self, process: subprocess.Popen[str]) -> None:
        self._process = process
        if self._is_cancelled:
            self._signal()

    def _signal(self) -> None:
        if self._process is not None:
            self._process.send_signal(getattr(signal, "CTRL_BREAK_EVENT", signal.SIGTERM))


@functools.cache
def program() -> str:
    """Returns the program that came with this package, which need not be on the PATH."""
    for file in importlib.metadata.files("onerow") or []:
        if file.name in ("onerow", "onerow.exe"):
            return str(file.locate())
    raise _errors.Invalid("The onerow program is not installed with this package. Install the wheel from `make wheel`.")


def run(
    result: type[Result],
    command: str,
    table: Table | None,
    options: Mapping[str, object],
    progress: OnProgress,
    cancel: Cancellation | None,
    run_id: str | None = None,
) -> Result:
    name, settings, environment = locate(table) if table is not None else (None, {}, dict(os.environ))
    flags = _flags({**options, **settings, "table": None if run_id is None else name})
    arguments = [program(), command, "--json", "--json-progress", *flags, "--", str(name) if run_id is None else run_id]
    cancel = cancel or Cancellation()
    # In a group of its own the program does not also get a terminal's Ctrl-C, which would count as a second one.
    with (
        tempfile.TemporaryFile() as output,
        subprocess.Popen(
            arguments,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        ) as process,
    ):
        try:
            cancel._attach(process)
            said = _follow(process, progress)
        except BaseException as interruption:
            cancel.cancel()
            said = _follow(process, None)
            printed = _parse(output)
            interruption.add_note(f"onerow: {printed.get('summary') or said}")
            raise
        printed = _parse(output)
    if isinstance(failure := printed.get("error"), dict):
        kind = _errors.Cancelled if failure["code"] in ("cancelled", "interrupted") else getattr(_errors, failure["kind"], _errors.Failed)
        raise kind(failure["message"], failure["code"], failure["changed"])
    if not printed:
        raise _errors.Failed(f"onerow ended with status {process.returncode}. Repeat the call to resume its run. {said}", changed=True)
    if process.returncode != 0:
        log.warning("%s", said)
    return typing.cast(Result, _decode(result, printed))


def _flags(options: Mapping[str, object]) -> list[str]:
    flags = []
    for name, given in options.items():
        if given in ([], ()):
            raise _errors.Invalid(f"{name} is empty. Leave it out for its default.")
        for value in given if isinstance(given, list | tuple) else [given]:
            if value is not None:
                flags.append(f"--{name.rstrip('_').replace('_', '-')}={value}")
    return flags


def _follow(process: subprocess.Popen[str], progress: OnProgress) -> str:
    """Passes on the progress until the program ends, and returns its last message."""
    said = ""
    for line in process.stderr or []:
        if not line.startswith('{"progress":'):
            said = line.strip()
            log.info("%s", said)
        elif progress is not None:
            progress(typing.cast(Progress, _decode(Progress, json.loads(line)["progress"])))
    process.wait()
    return said


def _parse(output: IO[bytes]) -> dict[str, object]:
    output.seek(0)
    return dict(json.loads(output.read() or "{}"))


def _decode(kind: object, value: object) -> object:
    # The first argument is the item of a list, or the type beside None.
    if isinstance(value, list):
        return [_decode(typing.get_args(kind)[0], item) for item in value]
    if not isinstance(value, dict):
        return value
    if not isinstance(kind, type):
        return _decode(typing.get_args(kind)[0], value)
    hints = typing.get_type_hints(kind)
    given = {field.name: value.get(field.name.rstrip("_")) for field in dataclasses.fields(kind)}
    return kind(**{name: _decode(hints[name], item) for name, item in given.items() if item is not None})
