"""The kinds of failure."""


class Error(Exception):
    """A command failed. `changed` is false only if the table is known to be as it was."""

    def __init__(self, message: str, code: str = "", changed: bool = False) -> None:
        super().__init__(message)
        self.code = code
        self.changed = changed


class Invalid(Error):
    """The options or the config are wrong."""


class Refused(Error):
    """A guard stopped the run, which changed nothing."""


class Failed(Error):
    """The run could not be finished. It is safe to repeat."""


class Undecided(Failed):
    """The run's commit may or may not have landed."""


class Cancelled(Failed):
    """The run was cancelled."""
