from __future__ import annotations

import secrets
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from ._bytes import Word
from ._description import Command, Locality, Options, as_lines, describe
from ._destination import find_destination
from ._job import Job
from ._transport import Transport

if TYPE_CHECKING:
    from typing_extensions import Unpack  # Type checkers include this module.


class Client:
    """A gateway's client. Calls survive its restart, and may be made from any thread or forked process.

    The `url` is `https://HOST:PORT` or `unix:PATH`. By default it is $HTCGRID_URL, and without that the
    personal gateway in $HTCGRID_HOME or ~/.htcgrid is used. Over HTTPS it sends the `token`, or else
    $HTCGRID_TOKEN, or else your X.509 proxy.
    """

    def __init__(self, url: str | None = None, *, token: str | None = None) -> None:
        self._transport = Transport(find_destination(url, token))

    def __repr__(self) -> str:
        return f"<htcgrid.Client of {self._transport.destination}>"

    def submit(self, command: Command, **options: Unpack[Options]) -> Job:
        """Runs a program once, or with shell=True a command for bash. On return, the job is durable."""
        return self._submit(command, [], options)

    def map(self, command: Command, inputs: Iterable[Word], **options: Unpack[Options]) -> Job:
        """Runs a program for each input, as the tasks 1, 2 and so on of one job.

        The input replaces {} in arguments and paths. If there is no {}, it becomes the last argument.
        """
        return self._submit(command, as_lines(inputs), options)

    def job(self, id: int) -> Job:
        """Returns one of your jobs, however it was submitted."""
        job = Job(self._transport, int(id))
        job.status()
        return job

    def _locality(self, wanted: object) -> Locality:
        if not self._transport.destination.is_local:
            return "remote gateway"
        if not isinstance(wanted, str) or not wanted:
            return "here"
        names = [name.strip() for name in wanted.split(",")]
        sites = [site for site in self._transport.get("/v1/sites")["sites"] if site["name"] in names]
        return "remote site" if any((site.get("settings") or {}).get("ssh") for site in sites) else "here"

    def _submit(self, command: Command, lines: list[bytes], options: Mapping[str, Any]) -> Job:
        job = describe(command, lines, options, self._locality(options.get("site")))
        # With a key, a request whose reply was lost can be sent again.
        job["key"] = job.get("key") or secrets.token_hex(16)
        return Job(self._transport, self._transport.post("/v1/jobs", job)["id"])
