"""Submit files, with `condor_submit -dry-run` as the judge. docs/guide/dags.md lists the differences."""

import json
import math
import os
import re
import subprocess
from pathlib import Path

import pytest

from dag_cases import COMMON
from harness import RIGS, needs_all
from submit_cases import ENVIRONMENT, FILES, INVALID, REFUSED, SAME, WARNED, Generator, texts

HTCONDOR = Path(os.environ.get("HTCONDOR_CACHE", "/var/cache/htcgrid-htcondor"))
CONDOR_SUBMIT = HTCONDOR / "condor/usr/bin/condor_submit"


def split_new_syntax(text):
    words = re.findall(r"(?:'[^']*'|[^\s'])+", text)
    return [re.sub(r"'((?:[^']|'')*)'", lambda match: match[1].replace("''", "'"), word) for word in words]


def read_ads(text):
    """A later job's ad has only what differs from the first."""
    ads = []
    for block in text.split("\n.\n"):
        pairs = re.findall(r"^(\w+)=(.*)$", block, re.MULTILINE)
        ad = {name: value[1:-1].replace('\\"', '"') if value[:1] == '"' else value for name, value in pairs}
        if "ProcId" in ad:
            ads.append({**(ads[0] if ads else {}), **ad})
    return ads


def arguments_of(ad):
    return split_new_syntax(ad["Arguments"]) if ad.get("Arguments") else ad.get("Args", "").split()


def summary_of_ads(ads):
    ad = ads[0]
    entries = ad["Env"].split(";") if "Env" in ad else split_new_syntax(ad["Environment"])
    streams = [ad[name] for name in ("In", "Out", "Err")]
    return {
        "jobs": len(ads),
        "command": [ad["Cmd"], *arguments_of(ad)],
        "environment": dict(entry.split("=", 1) for entry in entries),
        "directory": ad["Iwd"],
        "streams": ["" if path == "/dev/null" else os.path.join(ad["Iwd"], path) for path in streams],
        "inputs": re.findall("[^,]+", ad.get("TransferInput", "")),
        "outputs": re.findall("[^,]+", ad.get("TransferOutput", "")),
        "cpus": sum(map(int, re.findall(r"\d+", ad.get("RequestCpus", "1")))),
        "gpus": int(ad.get("RequestGPUs", 0)),
        "megabytes": int(ad["RequestMemory"]) if ad["RequestMemory"].isdigit() else 0,
    }


def summary_of_job(job):
    resources = job.get("resources", {})
    return {
        "jobs": job["array"][0]["last"],
        "command": [word.replace("%(Cluster)", "1") for word in job["command"]],
        "environment": dict(entry.split("=", 1) for entry in job["environment"]),
        "directory": job["directory"],
        "streams": [job.get(name, "") for name in ("stdin", "stdout", "stderr")],
        "inputs": [entry["name"] for entry in job.get("inputs", [])],
        "outputs": job.get("outputs", []),
        "cpus": resources.get("cpus", 1),
        "gpus": resources.get("gpus", 0),
        "megabytes": math.ceil(resources.get("memory", 0) / 2**20),
    }


class Comparison:
    """What each program makes of one submit file. `theirs` or `ours` is None if that program refuses it."""

    def __init__(self, grid, text):
        has_queue = re.search("^queue", text, re.MULTILINE)
        grid.write({"s.sub": f"executable = show\n{text}\n" + ("" if has_queue else "queue\n")})
        real = subprocess.run(
            ["unshare", "--net", "sh", "-c", 'ip link set lo up; exec "$0" -dry-run - s.sub', CONDOR_SUBMIT],
            cwd=grid.work,
            env={**ENVIRONMENT, "CONDOR_CONFIG": "/dev/null", "PATH": "/usr/bin:/bin:/usr/sbin"},
            capture_output=True,
            errors="replace",
        )
        ads = read_ads(real.stdout) if real.returncode == 0 else []
        self.theirs = summary_of_ads(ads) if ads else None
        result = grid.cli("submit", "--file", "s.sub", "--dry-run", env=ENVIRONMENT, status=None)
        self.messages = result.stderr.decode()
        self.ours = summary_of_job(json.loads(result.stdout)) if result.returncode == 0 else None
        # A dry run shows only the first job, so the others have to run.
        if self.theirs and self.ours and len(ads) > 1:
            self.theirs["lines"] = ["".join(f"[{word}]" for word in arguments_of(ad)) for ad in ads]
            lines = grid.text("run", "--file", "s.sub", "--memory", "1M", env=ENVIRONMENT)
            self.ours["lines"] = lines.splitlines()

    def __str__(self):
        if not self.ours or not self.theirs:
            return f"theirs {self.theirs}, ours {self.ours}, {self.messages}"
        pairs = {key: (value, self.ours[key]) for key, value in self.theirs.items()}
        return str({key: pair for key, pair in pairs.items() if pair[0] != pair[1]})


@pytest.fixture
def check(grid):
    subprocess.run([RIGS / "htcondor", "unpack"], check=True)
    grid.write(FILES)

    def check_each(cases, is_right):
        comparisons = [(text, Comparison(grid, text)) for text in cases]
        wrong = [f"{text}\n=> {comparison}" for text, comparison in comparisons if not is_right(comparison)]
        assert not wrong, "\n\n".join(wrong)

    return check_each


def is_same(comparison):
    return comparison.ours and comparison.ours == comparison.theirs


@needs_all
def test_written_files_make_the_jobs_that_condor_submit_makes(check):
    check(texts(SAME), is_same)


@needs_all
def test_generated_files_make_the_jobs_that_condor_submit_makes(check):
    seeds = range(int(os.environ.get("HTCGRID_TEST_SUBMIT_FILES", 100)))
    check([f"# Seed {seed}\n{Generator(seed).submit_file()}" for seed in seeds], is_same)


@needs_all
def test_a_difference_from_condor_submit_is_never_silent(check):
    check(texts(WARNED), lambda one: one.theirs not in (None, one.ours) and "though HTCondor" in one.messages)
    check(texts(REFUSED), lambda one: one.theirs and not one.ours and "s.sub, line 2: " in one.messages)
    check(texts(INVALID), lambda one: not one.theirs and not one.ours and "s.sub, line " in one.messages)


def test_functions_of_the_cluster_are_worked_out_once_the_job_has_its_id(grid):
    text = (
        "executable = show\nnext = $INT(ClusterId) + 1\noutput = out.$INT(Cluster,%03d).$(Process)\n"
        "arguments = $$([$(Cluster) * 1000 + $(Process)]) $REAL(next,%.1f) $SUBSTR(JobId,-3)\nqueue 2"
    )
    grid.write({**FILES, "s.sub": text})
    grid.cli("run", "--", "true")
    grid.cli("run", "--file", "s.sub")
    assert grid.read("out.002.0") + grid.read("out.002.1") == "[2000][3.0][2.0]\n[2001][3.0][2.1]\n"


def test_what_is_newer_than_the_tests_htcondor_follows_the_manual(grid):
    words = "$BASENAME(f, .tar.gz) $BASENAME(f,.zip) $(JobListId)"
    grid.write({**FILES, "s.sub": f"executable = show\nf = a/b.TAR.gz\narguments = {words}\nqueue"})
    assert grid.text("run", "--file", "s.sub") == "[b][b.TAR.gz][1]\n"
    dag = 'JOB A fail.sub\nVARS A status="3"\nSCRIPT POST A note post $SUCCESS $EXIT_CODE_LIST'
    grid.write({**COMMON, "x.dag": dag})
    grid.cli("dag", "x.dag", "--wait")
    assert grid.read("post") == "[False][3]\n"


def test_a_job_alone_stops_at_retry_until_and_gets_its_proxy_and_threads(grid):
    text = "executable = try\nrequest_cpus = 2\nx509userproxy = proxy\nmax_retries = 9\nretry_until = 2\n"
    script = '#!/bin/sh\necho "$JULIA_NUM_THREADS $X509_USER_PROXY" >> tries; exit $HTCGRID_ATTEMPT'
    grid.write({"s.sub": text + "queue", "try": script})
    grid.cli("wait", grid.submit("--file", "s.sub"), status=1)
    assert grid.read("tries") == f"2 {grid.work}/proxy\n" * 2


def test_what_a_dag_cannot_have_here_is_refused_with_its_line(make_grid):
    grid = make_grid()
    files = {
        "two.sub": "executable = /bin/true\nqueue 2",
        "found.sub": "executable = /bin/true\nqueue matching *",
        "parents.sub": "executable = /bin/true\narguments = $(DAG_PARENT_NAMES)\nqueue",
        "settings": "DAGMAN_MAX_JOBS_IDLE = 5\nDAGMAN_ALWAYS_RUN_POST = True",
    }
    for line, words in {
        "SCRIPT POST A note $DONE_COUNT": "x.dag, line 2: $DONE_COUNT cannot be honoured",
        "SCRIPT PRE A note $RETURN": "x.dag, line 2: $RETURN has a value only in a POST script",
        "SCRIPT PRE A note $HOME": "x.dag, line 2: DAGMan has no macro '$HOME'",
        "JOB B two.sub\nSCRIPT POST B note $EXIT_CODES": "x.dag, line 2: $EXIT_CODES cannot be honoured",
        "JOB B found.sub\nSCRIPT POST B note $JOB_COUNT": "x.dag, line 2: $JOB_COUNT cannot be honoured",
        "JOB B parents.sub": "parents.sub, line 2: $(DAG_PARENT_NAMES) cannot be honoured",
        "CONFIG settings": "settings, line 2: 'DAGMAN_ALWAYS_RUN_POST = True' cannot be honoured",
        "TOLERANCE A 1": "x.dag, line 2: TOLERANCE cannot be honoured",
        "ENV A=1": "x.dag, line 2: ENV is followed by GET or SET",
    }.items():
        grid.write({**COMMON, **files, "x.dag": "JOB A own.sub\n" + line})
        assert words in grid.refusal("dag", "x.dag")
