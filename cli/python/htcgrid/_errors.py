from ._records import Output


class Error(Exception):
    """A refusal, or a gateway that does not answer. Its text names the cause and any remedy.

    The `kind` is the gateway's: invalid, too_large, not_found, conflict, forbidden, unavailable or internal.
    """

    def __init__(self, kind: str, message: str) -> None:
        super().__init__(kind, message)
        self.kind = kind

    def __str__(self) -> str:
        return str(self.args[1])


class Failed(Error):
    """A job or task has ended without success, and the text says why. The `kind` is failed or cancelled."""


class IncompleteOutput(Error):
    """Part of a task's output was cut, was purged, or cannot be read here. The `output` has all the rest."""

    def __init__(self, kind: str, message: str, output: Output) -> None:
        super().__init__(kind, message)
        self.args += (output,)  # Pickling makes a copy from these.
        self.output = output


# Tracebacks should show the public names, by which these errors can be caught.
Error.__module__ = Failed.__module__ = IncompleteOutput.__module__ = "htcgrid"
