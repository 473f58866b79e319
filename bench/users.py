"""Measures dispatch to many users, beside the same jobs of one user."""

import json
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from statistics import median

from commands import PROGRAM
from figures import Figure, ratios
from homes import connect_to_gateway, fresh_home, quietly, simulated_launchers, sql
from speed import alternate

LIMITS = ("--max-cores", 1_000_000, "--max-gpus", 8, "--max-stored", "1T", "--core-hours", 1_000_000)

# The machine has no thousand accounts, so each project's jobs are handed to a user of that name.
HAND_OVER = """
update job set owner = project from queue where queue.id = queue_id;
update queue set owner = project, project = '';
update job_record set owner = project, project = '';
insert into membership select distinct owner, array['group' || right(owner, 1)] from queue;
insert into share (kind, name, weight, max_cores, members)
select 'group', 'group' || digit, 1000 * (digit + 1), 1000000, '{}' from generate_series(0, 9) as digit"""

# A ticket is for one user, and this makes its partition a shared one.
SHARE_PARTITIONS = """
create function share_partition() returns trigger language plpgsql
as 'begin new.owner = null; return new; end';
create trigger share_partition before insert on partition for each row execute function share_partition()"""


def submit_jobs(projects: list[str], tasks: int) -> None:
    connection = connect_to_gateway()
    for project in projects:
        job = {"command": [str(PROGRAM)], "array": [{"first": 1, "last": tasks}], "project": project}
        connection.request("POST", "/v1/jobs", json.dumps(job))
        reply = connection.getresponse()
        if (body := reply.read()) and reply.status != 200:
            raise SystemExit(body.decode())


def rate_of(users: int, jobs: int, tasks: int) -> float:
    """The jobs are submitted to a drained gateway. The time runs from its resumption to the last result."""
    with fresh_home(slots=0):
        sql(SHARE_PARTITIONS)
        with simulated_launchers(16, 64):
            quietly("htcgrid", "admin", "drain")
            projects = [f"user{job % users}" for job in range(jobs)]
            with ThreadPoolExecutor(4) as pool:
                list(pool.map(submit_jobs, [projects[part::4] for part in range(4)], [tasks] * 4))
            sql(HAND_OVER)
            sql("vacuum")
            quietly("htcgrid", "admin", "share", "set", "--each-user", *LIMITS)
            quietly("htcgrid", "admin", "resume")
            while sql("select exists (select from job where ended_at is null)") == "t":
                time.sleep(3)
        if int(sql("select count(*) from attempt")) != jobs * tasks:
            raise SystemExit("not every task ran once")
        seconds = sql("select extract(epoch from (select max(ended_at) from job) - max(at)) from audit_entry")
        return jobs * tasks / float(seconds)


def many_users(users: int = 1000, jobs_each: int = 10, tasks: int = 100) -> Iterator[Figure]:
    jobs = users * jobs_each
    many, one = alternate(lambda: rate_of(users, jobs, tasks), lambda: rate_of(1, jobs, tasks), rounds=3)
    detail = f"{median(many):,.0f} and {median(one):,.0f} tasks a second"
    yield Figure(f"Dispatch to {users:,} users over one", ratios(many, one), at_least=0.8, detail=detail)
