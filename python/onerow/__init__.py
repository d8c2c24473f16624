"""Leave exactly one row per key in Apache Iceberg, Delta Lake and PostgreSQL tables.

Each function runs the command of its name. Its options are that command's flags, with `_` for `-`.
"""

from typing import Unpack

from . import types
from ._card import ScanResult
from ._command import Cancellation, OnProgress, run
from ._errors import Cancelled, Error, Failed, Invalid, Refused, Undecided
from ._tables import Table

__all__ = [
    "Cancellation",
    "Cancelled",
    "Error",
    "Failed",
    "Invalid",
    "Refused",
    "ScanResult",
    "Table",
    "Undecided",
    "dedup",
    "optimize",
    "profile",
    "scan",
    "types",
    "undo",
    "vacuum",
]


def scan(
    table: Table, *, progress: OnProgress = None, cancel: Cancellation | None = None, **options: Unpack[types.ScanOptions]
) -> ScanResult:
    """Count what `dedup` would remove, and change nothing."""
    return run(ScanResult, "scan", table, options, progress, cancel)


def dedup(
    table: Table, *, progress: OnProgress = None, cancel: Cancellation | None = None, **options: Unpack[types.DedupOptions]
) -> types.DedupResult:
    """Remove the duplicates in one commit. It never asks first, so consider `max_removed_fraction`."""
    return run(types.DedupResult, "dedup", table, options, progress, cancel)


def undo(
    run_id: str,
    table: Table | None = None,
    *,
    progress: OnProgress = None,
    cancel: Cancellation | None = None,
    **options: Unpack[types.UndoOptions],
) -> types.UndoResult:
    """Put back the rows that a run removed. Give the table again if the run took it as a path or an object."""
    return run(types.UndoResult, "undo", table, options, progress, cancel, run_id)


def optimize(
    table: Table, *, progress: OnProgress = None, cancel: Cancellation | None = None, **options: Unpack[types.OptimizeOptions]
) -> types.OptimizeResult:
    """Compact a lakehouse table's small files, and apply its deletes."""
    return run(types.OptimizeResult, "optimize", table, options, progress, cancel)


def vacuum(
    table: Table, *, progress: OnProgress = None, cancel: Cancellation | None = None, **options: Unpack[types.VacuumOptions]
) -> types.VacuumResult:
    """Delete the files, or the kept rows, that a table no longer needs."""
    return run(types.VacuumResult, "vacuum", table, options, progress, cancel)


def profile(
    table: Table, *, progress: OnProgress = None, cancel: Cancellation | None = None, **options: Unpack[types.ProfileOptions]
) -> types.ProfileResult:
    """Propose the key of a table, or of each that a pattern matches. Under a pattern, a table that cannot be read has an `error`."""
    return run(types.ProfileResult, "profile", table, options, progress, cancel)
