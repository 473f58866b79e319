from __future__ import annotations

import secrets
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from ._awaited_outputs import check_no_old_outputs
from ._bytes import Word, from_json
from ._description import Locality, describe, describe_tasks
from ._destination import find_destination
from ._environment import own_task
from ._errors import Error
from ._job import Job
from ._options import Command, Options, TaskSpec
from ._records import Task
from ._sources import find_sources
from ._transport import Transport
from ._values import Values, as_lines, as_tables

if TYPE_CHECKING:
    from typing_extensions import Unpack  # Type checkers include this module.


class Client:
    """A gateway's client. Calls survive its restart, and may be made from any thread or forked process.

    The `url` is `https://HOST:PORT` or `unix:PATH`. By default it is $HTCGRID_URL, and without that the
    personal gateway in $HTCGRID_HOME or ~/.htcgrid is used, which a submission starts if need be. Over
    HTTPS it sends the `token`, or else the token or the X.509 proxy that the command line would.
    """

    def __init__(self, url: str | None = None, *, token: str | None = None) -> None:
        self._transport = Transport(find_destination(url, token))

    def __repr__(self) -> str:
        return f"<htcgrid.Client of {self._transport.destination}>"

    def submit(self, command: Command, **options: Unpack[Options]) -> Job:
        """Runs a program once, or with shell=True a command for bash. On return, the job is durable."""
        return self._submit(command, Values(), options)

    def map(self, command: Command, inputs: Iterable[Word], **options: Unpack[Options]) -> Job:
        """Runs a program for each input, as the tasks 1, 2 and so on of one job.

        The input replaces {} in arguments and paths. If there is no {}, it becomes the last argument.
        """
        return self._submit(command, Values(as_lines(inputs), replace=options.get("replace") or ""), options)

    def sweep(
        self,
        command: Command,
        params: Mapping[str, Iterable[Word]] | None = None,
        *,
        table: Iterable[Mapping[str, Word]] | None = None,
        **options: Unpack[Options],
    ) -> Job:
        """Runs a program for each combination of a row of the table and a value of each parameter.

        The values replace {NAME}. The last parameter changes fastest.
        """
        values = Values(tables=as_tables(table, params), replace=options.get("replace") or "")
        return self._submit(command, values, options)

    def submit_tasks(self, tasks: Iterable[TaskSpec], **options: Unpack[Options]) -> Job:
        """Runs tasks that differ from each other as one job. The options are their defaults."""
        return self._submit("" if options.get("shell") else [], Values(), options, tasks)

    def open_job(self, **options: Unpack[Options]) -> Job:
        """Makes a job that has no tasks yet. It takes them with `Job.add` until `Job.close`."""
        return self._submit("" if options.get("shell") else [], Values(), {**options, "open": True})

    def own_job(self) -> Job:
        """Returns the job of the task that this program is. On any node it can `add` to that job."""
        if (task := own_task()) is None:
            raise Error("not_found", "this program is not running as a task of a job")
        return Job(self._transport, task["job"])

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
        self._transport.destination.ensure_up()
        names = [name.strip() for name in wanted.split(",")]
        sites = [site for site in self._transport.get("/v1/sites")["sites"] if site["name"] in names]
        settings = [site.get("settings") or {} for site in sites]
        is_remote = any(one.get("ssh") or one.get("scheduler") == "htcondor" for one in settings)
        return "remote site" if is_remote else "here"

    def _submit(
        self,
        command: Command,
        values: Values,
        options: Mapping[str, Any],
        tasks: Iterable[TaskSpec] | None = None,
    ) -> Job:
        locality = self._locality(options.get("site"))
        job = {**describe(command, values, options, locality), **describe_other_jobs(options)}
        if tasks is not None:
            job["tasks"] = describe_tasks(tasks, from_json(job["directory"]), options.get("shell"))
        if locality == "here":
            job["sources"] = find_sources(job, values)
        # With a key, a request whose reply was lost can be sent again.
        job["key"] = job.get("key") or secrets.token_hex(16)
        self._transport.destination.ensure_up()
        if locality == "here":
            check_no_old_outputs(self._transport, job)
        return Job(self._transport, self._transport.post("/v1/jobs", job)["id"], options.get("shell"))


def describe_other_jobs(options: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the fields for the options that name other jobs."""
    fields: dict[str, Any] = {
        name: parents(options[name]) for name in ("after", "after_any") if options.get(name) is not None
    }
    if options.get("after_each") is not None:
        fields["after_each"] = [parent["job"] for parent in parents(options["after_each"])]
    if (earlier := options.get("resume")) is not None:
        fields["resume"] = earlier.id if isinstance(earlier, Job) else earlier
    return fields


def parents(after: object) -> list[dict[str, int]]:
    if isinstance(after, Job):
        return [{"job": after.id}]
    if isinstance(after, Task):
        return [{"job": after.job_id, "index": after.index}]
    if isinstance(after, (str, bytes)) or not isinstance(after, Iterable):
        raise TypeError(f"a job can come after a Job or a Task, such as client.job(7), but not {after!r:.80}")
    return [parent for one in after for parent in parents(one)]
