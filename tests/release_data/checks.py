"""Opens the stored data with the current build. tests/e2e/test_release_data.py runs this in its surroundings.

The tests share one gateway, and are in the order in which they must run.
"""

import json
import os
import re

import pytest

import gram5
import soap
from dumps import tables_showing
from harness import until
from installation import CALLBACK_PORT, CONSUMER_PORT, KINDS, RECORD, unpack
from report import report_of
from work import FARM, NUMBERS, REPEATABLE, SECRET

# What a job that has not ended may change by merely being opened.
PROGRESS = {"state", "counts", "stopping", "tasks", "started"}


@pytest.fixture(scope="module")
def installation():
    made = KINDS[os.environ["HTCGRID_TEST_INSTALLATION"]](unpack)
    made.record = json.loads(RECORD.read_text())
    made.gram5 = gram5.Client(made, made.credential().proxy())
    made.ws = soap.Client(made, made.credential().proxy())
    made.listener = gram5.Listener(made.gram5.file, CALLBACK_PORT)
    made.consumer = soap.Consumer(port=CONSUMER_PORT)
    made.start()
    yield made
    made.consumer.close()
    made.stop()


@pytest.fixture
def ann(installation):
    return installation.ann


@pytest.fixture
def record(installation):
    return installation.record


@pytest.fixture
def jobs(record):
    return record["jobs"]


def without_new_fields(now, before):
    """Fields may have been added to the JSON since, at any depth."""
    if isinstance(now, dict) and isinstance(before, dict):
        return {name: without_new_fields(now[name], before[name]) for name in now if name in before}
    if isinstance(now, list) and isinstance(before, list) and len(now) == len(before):
        return list(map(without_new_fields, now, before))
    return now


def assert_same(now, before, but=()):
    before = {name: value for name, value in before.items() if name not in but}
    assert without_new_fields(now, before) == before


def test_wait_writes_only_the_files_that_were_never_fetched(ann, jobs):
    (ann.work / "fetched/1").unlink()
    ann.cli("wait", jobs["fetched"], jobs["unfetched"])
    assert not (ann.work / "fetched/1").exists()
    assert (ann.read("unfetched/1"), ann.read("unfetched/2")) == ("a\nb\n", "c\nd\n")


def test_every_job_reads_as_the_release_reported_it(installation, record):
    for name, user in installation.users.items():
        stored = {report["status"]["id"] for reports in record["reports"].values() for report in reports}
        listed = [job["id"] for job in user.json("list")["jobs"] if job["id"] in stored]
        assert listed == [job["id"] for job in record["lists"][name]]
        for before in record["reports"][name]:
            status = before["status"]
            now = report_of(user, status["id"])
            if status["ended"] or status["state"] == "held":
                assert_same(now["status"], status, but={"version"})
                assert {**now, "status": None} == {**before, "status": None}
                continue
            assert_same(now["status"], status, but={"version", "ended", *PROGRESS})
            for task, earlier in zip(now["status"]["tasks"], status["tasks"], strict=True):
                if earlier["state"] == "done":
                    assert_same(task, earlier)


def test_the_environments_have_been_sealed_and_the_job_numbers_go_on(installation, ann):
    assert tables_showing(installation.service, SECRET) == {"output_chunk"}  # Some tasks have printed it.
    assert ann.submit("--", "true") < 1000


def test_a_repeated_key_returns_its_job(ann, jobs):
    for name, (command, *arguments) in REPEATABLE.items():
        assert_same(json.loads(ann.text(command, "--json", *arguments)), {"id": jobs[name], "created": False})
    assert "key" in ann.refusal("submit", "--key", "first", "--", "true")


def test_tokens_sites_and_usage_are_as_they_were(installation, ann, record, jobs):
    assert_same(ann.json("token", "list"), record["tokens"])
    remote = {"HTCGRID_URL": installation.url, "X509_CERT_DIR": str(installation.authorities)}
    assert ann.text("cat", jobs["commands"], env={**remote, "HTCGRID_TOKEN": record["token"]}) == "b\nc\n"
    assert "token" in ann.refusal("list", env={**remote, "HTCGRID_TOKEN": record["revoked token"]})
    for site, before in zip(installation.admin.json("site", "list")["sites"], record["sites"], strict=True):
        assert_same(site, {name: before[name] for name in ("name", "scheduler", "settings")})
    assert ann.text("run", "--site", "rig", "--", "printenv", "HTCGRID_SITE") == "rig\n"
    assert ann.json("usage")["usage"][0]["tasks"] >= record["usage"][0]["tasks"]


def test_held_jobs_run_as_they_were_described(ann, jobs):
    held = [jobs[name] for name in (*REPEATABLE, "held coupled") if name != "keyed"]
    (ann.work / "in/1").write_text("edited since")
    ann.cli("release", *held)
    ann.cli("wait", *held)
    assert ann.text("cat", jobs["keyed lines"]) == "word one\nword two words\n"
    assert (ann.read("script.out"), ann.read("copy")) == ("from a script\n", "b\na\n")
    assert ann.text("cat", jobs["keyed dag"]) == f"{SECRET}\n" * 2
    assert (ann.read("air.txt"), ann.read("sea.txt")) == ("air with sea\n", "sea with air\n")


def test_running_jobs_go_on_and_nothing_that_was_done_runs_again(ann, jobs):
    ann.open_gate()
    ann.cli("wait", jobs["running"], jobs["waiting"], jobs["running dag"])
    assert ann.text("cat", jobs["running"]) == "".join(f"{index} {SECRET}\n" for index in range(1, 7))
    reasons = ann.reasons(jobs["running"])
    assert reasons[:2] == [[None]] * 2 and [one[0] for one in reasons[2:4]] == ["launcher_lost"] * 2
    assert ann.text("cat", jobs["waiting"]) == f"{SECRET}\n"
    assert ann.counts(jobs["child"]) == {"done": 2} and (ann.work / "post.ran").exists()
    assert [ann.read(f"several.{number}") for number in (0, 1)] == ["process0\n", "process1\n"]
    assert sorted(ann.text("cat", jobs["running dag"]).split()) == sorted(["first", SECRET, "last"])


def test_a_failed_job_is_retried_with_what_it_cancelled(ann, jobs):
    assert ann.json("retry", jobs["failed"])["tasks"] == 1
    ann.cli("wait", jobs["failed"], jobs["orphan"])
    assert ann.text("cat", jobs["orphan"]) == "revived\n"


def test_ws_gram_jobs_stage_out_and_tell_their_subscribers(installation, ann, record):
    for name, job in record["ws"].items():
        assert soap.Resource(installation.ws, job["service"], job["header"]).ending() == "Done"
        assert ann.read(f"ws.{name}.result") == "a\nb\n" and not (ann.work / f"ws.{name}.in").exists()
        assert re.search(r"CN ?= ?ann, CN", ann.text("cat", job["number"]))
    assert installation.consumer.await_end("running")[-3:] == ["StageOut", "CleanUp", "Done"]
    assert installation.consumer.states("ended") == []


def test_gram5_jobs_stage_out_and_call_back(installation, ann, record):
    last = installation.listener.last_callback()
    assert (last["job-manager-url"], last["status"]) == (record["gram5"]["running"], gram5.DONE)
    assert installation.listener.output() == b"c\nd\n"
    for name, contact in record["gram5"].items():
        assert installation.gram5.ask(contact, "status") == (gram5.DONE, 0, 0)
        assert ann.read(f"gram5.{name}.result") == "c\nd\n"


def test_the_farm_resumes(ann):
    assert b"resuming after 20 records" in ann.cli(*FARM).stderr
    assert ann.read("squares.txt").split() == [str(int(number) ** 2) for number in NUMBERS.split()]
    assert not (ann.work / "squares.txt.farm").exists()


def test_what_only_this_mode_has(installation, ann, jobs):
    """A home has a campaign, and a site has a second user."""
    if "campaign" in jobs:
        ann.cli("wait", jobs["campaign"])
        assert ann.read("model.campaign/latest/air/history") == "1\n2\n3\n"
        assert ann.json("campaign", "model.toml", "--status")["legs"][0]["reached"] == 1
        return
    bob, job = installation.users["bob"], jobs["bob's"]
    assert report_of(ann, job) is None and report_of(bob, jobs["array"]) is None
    bob.cli("release", job)
    bob.cli("wait", job)
    assert bob.text("cat", job) == "bob\n"


def test_every_job_ends_and_can_be_purged(installation):
    for user in installation.users.values():
        until(lambda: not user.json("list", "--unfinished", "--parts")["jobs"])
        user.cli("purge", "--force", *(job["id"] for job in user.json("list", "--parts")["jobs"]))
        assert user.json("list", "--parts")["jobs"] == []
