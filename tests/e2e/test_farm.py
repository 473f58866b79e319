"""How `htcgrid farm` runs its shards, resumes, and mends its output."""

import base64
import gzip
import json
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from harness import PATIENCE, ROOT, kill, until

TUTORIAL = Path("/usr/share/doc/hmmer/examples/tutorial")
# Prints half of its shard, and if that starts with line 41 the rest only once a file named "go" exists.
GATED_AT_41 = [
    "sh",
    "-c",
    (
        "read -r first; echo $first; echo $first >> runs; [ $first != 41 ] || { echo $$ > .pid; mv .pid pid; "
        "until [ -e go ]; do sleep 0.05; done; }; cat"
    ),
]


def numbers(count):
    return "".join(f"{number}\n" for number in range(1, count + 1))


def farm(*words):
    return ["farm", "-i", "in", "-o", "out", *words]


def start_gated(grid):
    grid.write({"in": numbers(100)})
    process = grid.start("htcgrid", *farm("--records", 10, "--status", "status", "--", *GATED_AT_41))
    until(lambda: (grid.work / "pid").exists() and len(grid.read("runs").split()) == 10)
    until(lambda: json.loads(grid.read("status"))["records"] == 40 and grid.read("out") == numbers(40))
    return process


def test_pitfall_27_a_shard_that_is_killed_halfway_is_in_the_output_once(grid):
    process = start_gated(grid)
    kill(int(grid.read("pid")))
    grid.open_gate()
    assert process.wait(PATIENCE) == 0 and grid.read("out") == numbers(100)
    assert json.loads(grid.read("status"))["state"] == "done"


def test_a_finished_farm_is_not_run_again_under_its_key(grid):
    grid.write({"in": numbers(4)})

    def command(*options, program="tee -a runs"):
        return farm("--records", 2, *options, "--shell", program)

    def shards_run_by(*options):
        grid.write({"runs": ""})
        grid.cli(*command(*options))
        assert grid.read("out") == numbers(4) and not (grid.work / "out.farm").exists()
        return len(grid.read("runs").split()) // 2

    assert [shards_run_by("--key", key) for key in "aaab"] == [2, 0, 0, 2]
    assert b"already finished" in grid.cli(*command("--key", "b")).stderr
    assert "since the finished run" in grid.refusal(*command("--key", "b", program="tac"))
    grid.write({"in": numbers(4).replace("3", "7")})
    assert "the input has changed" in grid.refusal(*command("--key", "b"))
    grid.write({"in": numbers(4)})
    assert shards_run_by("--key", "b") == 0 and shards_run_by("--key", "b", "--restart") == 2
    (grid.work / "out").unlink()
    assert shards_run_by("--key", "b") == 2
    assert shards_run_by() == 2 and [path.name for path in grid.work.glob("out*")] == ["out"]


def test_a_key_stands_for_one_farm_also_with_a_pipe_or_after_a_failure(grid):
    piped = ["farm", "-i", "-", "-o", "out", "--records", 2, "--key", "k", "--", "cat"]
    for _ in range(2):
        grid.cli(*piped, input=numbers(4).encode())
    assert "the input has changed" in grid.refusal(*piped, input=numbers(6).encode())
    assert grid.read("out") == numbers(4)

    grid.write({"in": numbers(2)})
    failing = ["--records", 1, "--retries", 0, "--", "grep", "1"]
    grid.cli(*farm("--key", "a", *failing), status=1)
    assert "--key has changed" in grid.refusal(*farm("--key", "b", *failing))


def test_an_input_that_is_found_cut_short_late_can_be_mended(grid):
    text = numbers(1_000_000)
    packed = gzip.compress(text.encode())
    grid.write({"in": packed[:-100]})
    assert "cut short" in grid.refusal(*farm("--records", 5000, "--", "cat"))
    assert (grid.work / "out.farm").exists()
    grid.write({"in": packed})
    grid.cli(*farm("--records", 5000, "--", "cat"))
    assert grid.read("out") == text


@pytest.mark.parametrize("how", ["kill", "interrupt", "cancel", "lose the gateway"])
def test_the_same_command_resumes(grid, make_grid, how):
    process = start_gated(grid)
    command = farm("--records", 10, "--", *GATED_AT_41)
    assert "another farm is writing" in grid.refusal(*command)
    if how == "cancel":
        grid.cli("cancel", "last")
    else:
        process.send_signal(signal.SIGINT if how == "interrupt" else signal.SIGKILL)
    assert process.wait(PATIENCE) in (1, -9)
    with (grid.work / "out").open("a") as out:
        out.write("half a res")
    home = {}
    if how == "lose the gateway":
        grid.cli("down")
        home = {"HTCGRID_HOME": str(make_grid().up(2).home)}
    elif how != "kill":
        grid.cli("wait", "last", status=1)
    grid.open_gate()
    assert "resuming after 40 records" in grid.cli(*command, env=home).stderr.decode()
    assert grid.read("out") == numbers(100) and not (grid.work / "out.farm").exists()
    assert how != "kill" or [job["counts"]["done"] for job in grid.json("list")["jobs"]] == [10]
    assert len(grid.read("runs").split()) == {"kill": 10, "lose the gateway": 16}.get(how, 11)


def test_a_changed_input_or_command_is_noticed(grid):
    kill(start_gated(grid).pid)
    grid.open_gate()
    command = farm("--records", 10, "--", *GATED_AT_41)
    assert "the command or the size of the shards has changed" in grid.refusal(*farm("--", *GATED_AT_41))
    for changed in (numbers(101), numbers(100).replace("12\n", "21\n")):
        grid.write({"in": changed})
        assert "the input has changed" in grid.refusal(*command)
        assert grid.read("out") == numbers(40)
    grid.cli(*command[:1], "--restart", *command[1:])
    assert grid.read("out") == changed and [job["state"] for job in grid.json("list")["jobs"]] == ["done"]


def test_failed_shards_are_listed_and_saved_and_the_next_run_fills_the_gaps(grid):
    grid.write({"in": numbers(10), "bad": "2\n3\n7\n10\n"})
    picky = 'read -r n; echo $n >> runs; echo $n; if grep -qx $n bad; then echo "not $n" >&2; exit 3; fi'
    command = farm("--records", 1, "--json", "--", "sh", "-c", picky)
    result = grid.cli(*command[:1], "--max-failures", 3, *command[1:], status=1)
    assert "Shard 2 (records 2 to 2) exited with status 3: not 2" in result.stderr.decode()
    assert [failure["shard"] for failure in json.loads(result.stdout)["failures"]] == [2, 3, 7]
    assert (grid.read("out"), grid.read("out.failed")) == ("1\n4\n5\n6\n", "2\n3\n7\n")
    assert grid.read("runs").split().count("2") == 3
    grid.write({"bad": "3\n10\n"})
    grid.cli(*command, status=1)
    assert (grid.read("out"), grid.read("out.failed")) == ("1\n2\n4\n5\n6\n7\n8\n9\n", "3\n10\n")
    assert "overwrite the input" in grid.refusal(
        "farm", "-i", "out.failed", "-o", "out", "--restart", "--", "cat"
    )
    grid.call("cp", "-p", "out", "kept")
    grid.call("sh", "-c", "echo 3 >> out")
    assert "the output has been edited" in grid.refusal(*command)
    grid.call("mv", "kept", "out")
    grid.write({"bad": "", "runs": ""})
    assert json.loads(grid.text(*command))["counts"]["done"] == 10
    assert grid.read("out") == numbers(10) and sorted(grid.read("runs").split()) == ["10", "3"]
    assert [path.name for path in grid.work.glob("out*")] == ["out"]


@pytest.mark.parametrize("is_compressed", [False, True])
def test_a_farm_is_one_job_that_keeps_its_record_and_none_of_its_data(grid, is_compressed):
    text = numbers(1_500_000).encode()
    grid.write({"in": gzip.compress(text, 1) if is_compressed else text})
    status = json.loads(grid.text(*farm("--size", "1M", "--json", "--", "cat")))
    [job] = grid.json("list")["jobs"]
    assert (job["name"], job["state"], job["counts"]["done"]) == ("farm out", "done", 11)
    assert status["jobs"] == [job["id"]] and (grid.work / "out").read_bytes() == text
    assert [len(task["history"]) for task in grid.tasks(job["id"])] == [1] * 11
    assert grid.sql("select count(*) from file") == "0"
    assert grid.sql("select count(*) from task_detail where spec is not null") == "0"
    assert not [path for path in (grid.home / "files").rglob("*") if path.is_file()]
    assert "has been purged" in grid.refusal("cat", f"{job['id']}.1")


def test_a_shard_is_read_in_place_and_a_task_that_leaves_it_unread_ends(grid):
    grid.write({"in": numbers(500_000)})
    process = grid.start(
        "htcgrid", *farm("--size", "1M", "--shell", "until [ -e go ]; do sleep 0.05; done; head -1")
    )
    until(lambda: grid.json("list")["jobs"] and grid.counts(1).get("running") == 2)
    assert grid.sql("select count(*) from file") == "0"
    assert int(grid.sql("select sum(length(spec)) from task_detail")) < 4000
    grid.open_gate()
    assert process.wait(PATIENCE) == 0 and grid.read("out").split() == ["1", "165670", "315467", "465264"]


def test_the_shards_are_sent_to_a_node_that_sees_another_file_by_that_name(make_grid):
    grid = make_grid().up(1)
    grid.write({"in": numbers(100), "copy": numbers(100)})
    grid.await_running(grid.submit("--shell", "until [ -e go ]; do sleep 0.05; done"))
    process = grid.start("htcgrid", *farm("--records", 10, "--", "cat"), stderr=subprocess.PIPE)
    until(lambda: len(grid.json("list")["jobs"]) == 2 and grid.counts(2) == {"ready": 10})
    (grid.work / "copy").rename(grid.work / "in")
    grid.open_gate()
    assert b"a node cannot read in, so the shards are sent" in process.communicate(timeout=PATIENCE)[1]
    assert process.returncode == 0 and grid.read("out") == numbers(100)
    assert [job["state"] for job in grid.json("list")["jobs"]] == ["done", "done"]


def test_an_input_that_is_edited_while_its_shards_run_stops_the_farm(grid):
    process = start_gated(grid)
    with (grid.work / "in").open("r+") as file:
        file.seek(len(numbers(90)))
        file.write("19")
    grid.open_gate()
    assert process.wait(PATIENCE) == 2 and grid.read("out") == numbers(40)
    grid.cli(*farm("--records", 10, "--", *GATED_AT_41))
    assert grid.read("out") == numbers(100).replace("91", "19")


PICKY = "read -r n; [ ! -e bad$n ] && { while [ -e slow$n ]; do sleep 0.05; done; echo $n; }"


def test_a_shard_that_is_retried_while_the_farm_runs_reaches_the_output(grid):
    grid.write({"in": numbers(5), "bad2": "", "slow5": ""})
    process = grid.start("htcgrid", *farm("--records", 1, "--shell", PICKY))
    until(lambda: (grid.work / "out").exists() and grid.read("out") == "1\n3\n4\n")
    (grid.work / "bad2").unlink()
    grid.cli("retry", "1.2")
    (grid.work / "slow5").unlink()
    assert process.wait(PATIENCE) == 0 and grid.read("out") == numbers(5)
    assert [path.name for path in grid.work.glob("out*")] == ["out"]
    assert [job["state"] for job in grid.json("list")["jobs"]] == ["done"]


def test_a_shard_that_is_retried_after_the_farm_reaches_the_output(grid):
    grid.write({"in": numbers(5), "bad1": "", "bad3": "", "bad5": "", "picky": PICKY})
    command = farm("--records", 1, "--retries", 0, "--", "sh", "picky")
    assert "htcgrid retry 1 && htcgrid wait 1" in grid.refusal(*command, status=1)
    for number in (1, 3, 5):
        (grid.work / f"bad{number}").unlink()
    grid.cli("retry", "1.3")
    assert "has gained the results of 1 shard" in grid.refusal("wait", 1, status=1)
    assert (grid.read("out"), grid.read("out.failed")) == ("2\n3\n4\n", "1\n5\n")
    grid.cli("retry", 1)
    assert b"now has the results of all 5 records" in grid.cli("wait", 1).stderr
    assert grid.read("out") == numbers(5) and [path.name for path in grid.work.glob("out*")] == ["out"]


def test_wait_says_that_a_retried_shard_cannot_reach_an_output_that_was_moved(grid):
    grid.write({"in": numbers(3), "bad2": ""})
    grid.cli(*farm("--records", 1, "--retries", 0, "--shell", PICKY), status=1)
    (grid.work / "bad2").unlink()
    assert b"Run 'htcgrid wait 1' to put the results into" in grid.cli("retry", 1).stderr
    grid.call("sh", "-c", "mkdir away && mv out* away")
    assert "the result of task 1.2 is in no output" in grid.refusal("wait", 1)
    grid.call("sh", "-c", "mv away/* .")
    grid.cli("wait", 1)
    assert grid.read("out") == numbers(3)
    grid.cli("wait", 1)


def test_a_retry_that_ran_an_edited_script_never_reaches_the_output(grid):
    grid.write({"in": numbers(3), "bad2": "", "picky": PICKY})
    command = farm("--records", 1, "--", "sh", "picky")
    grid.cli(*command, status=1)
    grid.write({"picky": "echo DEBUG"})
    assert "has been modified" in grid.refusal("retry", 1)
    assert grid.api("POST", "/v1/jobs/1/retry")[1]["tasks"] == 1
    assert "has been modified" in grid.refusal("wait", 1)
    grid.write({"picky": PICKY})
    assert "has been modified" in grid.refusal("wait", 1)
    (grid.work / "bad2").unlink()
    grid.cli(*command)
    assert grid.read("out") == numbers(3)


@pytest.mark.parametrize("edit", ["rm out", ": > out", "sed -i s/x/y/ out", "echo >> out"])
def test_an_output_that_is_changed_while_the_farm_runs_stops_it(grid, edit):
    process = start_gated(grid)
    grid.call("sh", "-c", edit)
    grid.open_gate()
    assert process.wait(PATIENCE) == 2 and (grid.work / "out.farm").exists()


def test_an_output_that_is_edited_after_a_kill_is_refused(grid):
    kill(start_gated(grid).pid)
    grid.call("sed", "-i", "1i title", "out")
    assert "the output has been edited" in grid.refusal(*farm("--records", 10, "--", *GATED_AT_41))


def test_the_output_overwrites_no_file_that_the_command_names(grid):
    grid.write({"in": "1\n", "out": "reference"})
    for words in (["--", "cat", "out", "-"], ["--shell", "cat ./out -"], ["--status", "./out", "--", "cat"]):
        assert "would overwrite" in grid.refusal(*farm(*words)) and grid.read("out") == "reference"


def test_the_same_command_takes_the_result_of_a_retry_and_runs_nothing_twice(grid):
    grid.write({"in": numbers(3), "bad2": ""})
    command = farm("--records", 1, "--retries", 0, "--shell", "echo >> runs; " + PICKY)
    grid.cli(*command, status=1)
    (grid.work / "bad2").unlink()
    grid.cli("retry", 1)
    grid.cli(*command)
    assert (
        grid.read("out") == numbers(3) and len(grid.read("runs")) == 4 and len(grid.json("list")["jobs"]) == 1
    )


def test_a_job_that_a_later_run_has_made_good_is_not_retried(grid):
    grid.write({"in": numbers(3), "bad2": ""})
    command = farm("--records", 1, "--retries", 0, "--shell", PICKY)
    grid.cli(*command, status=1)
    (grid.work / "bad2").unlink()
    grid.cli(*command)
    assert "a later run has completed" in grid.refusal("retry", 1)


def test_one_cancelled_shard_is_a_failure_and_the_farm_goes_on(grid):
    grid.write({"in": numbers(3), "slow2": ""})
    process = grid.start("htcgrid", *farm("--records", 1, "--shell", PICKY))
    until(lambda: (grid.work / "out").exists() and grid.read("out") == "1\n")
    grid.cli("cancel", "1.2")
    assert process.wait(PATIENCE) == 1 and (grid.read("out"), grid.read("out.failed")) == ("1\n3\n", "2\n")


def test_a_farm_resumes_that_the_first_release_was_mending(grid):
    """Shards 2, 5 and 7 had failed. Its second run had mended 5 but not 2, and was then killed."""
    state = """
        CiAwNjcyMmNkZTdlOTZiYTlkYmIxZjBmNjg2ZmUwYjk5MRJAMGZkYTMzMGFiYzY3NzNkYTg2N2M2OTZiMGM2NDBjZmZmODRkMzRh
        YjUzYWVkM2Y4OTg0ZDljOTJmZjUyNjM2NxgSIhcxOCAxNzk4NzI0ODg0LjEzMzEyMzcyNSgCMkgIBhAGGkA2ZjQxZjE4ZTAwNWQw
        ZTYyYjI5NGRhMDgxM2VjYTQ4MGM2MGUwMGIwZWNjMDI0YjA0YzFkMjU2OTliN2RhZjRhIAg6HggCEAIYASACKhRleGl0ZWQgd2l0
        aCBzdGF0dXMgMUACUkgICRAJGkBlZWZlZTBjMzc3MWM2YmQ0Yjk3NjU2NjhhNjc4YTRiYTdjZDBlNzNjZWMzYWY0M2Y1MjFmY2Zl
        ZWYzZjFiZTMzIAxaHggCEAIYASACKhRleGl0ZWQgd2l0aCBzdGF0dXMgMVoeCAUQBRgBIAYqFGV4aXRlZCB3aXRoIHN0YXR1cyAx
        Wh4IBxAHGAEgCCoUZXhpdGVkIHdpdGggc3RhdHVzIDFgBg=="""
    grid.write({"in": numbers(9), "bad": "", "slow": "", "out.farm": base64.b64decode(state)})
    grid.write({"out": "1\n3\n4\n5\n", "out.earlier": "1\n3\n4\n6\n8\n9\n", "out.failed": "2\n"})
    script = "read n; ! grep -q $n bad && { while grep -q $n slow; do sleep 0.1; done; echo $n; }"
    grid.cli(*farm("--records", 1, "--", "sh", "-c", script))
    assert grid.read("out") == numbers(9) and [path.name for path in grid.work.glob("out*")] == ["out"]
    assert grid.counts(1)["done"] == 2


@pytest.mark.parametrize(
    "program",
    [
        ["--", "sh", "-c", 'out=log; echo ${out}; sort -n -o "$1" "$0"; touch "$1.index"', "{}", "{out}"],
        ["--shell", """echo log; cat '{}' > "{out}".part; mv '{out}.part' {out}"""],
        ["--", "sh", "-c", "echo log; dd status=none $0", "of={out}"],
    ],
)
def test_a_program_may_write_its_result_to_a_file(grid, program):
    grid.write({"in": numbers(300_000)})
    assert grid.cli(*farm("--size", "1500K", *program)).stderr.startswith(b"log\nlog\n")
    assert grid.read("out") == numbers(300_000)


def test_a_shard_that_makes_no_result_file_fails(grid):
    grid.write({"in": "1\n"})
    assert "it made no file {out}" in grid.refusal(*farm("--", "echo", "{out}"), status=1)


def test_output_past_its_limit_fails_the_shard(make_grid):
    grid = make_grid(settings='captured_output = "1K"\noverflow_output = "2K"').up(2)
    grid.write({"in": "2000\n9000\n"})
    said = grid.refusal(*farm("--records", 1, "--", "sh", "-c", "head -c $(cat) /dev/zero"), status=1)
    assert "Shard 2 (records 2 to 2)" in said and "passed the limit of 3K" in said
    assert (grid.work / "out").read_bytes() == bytes(2000)


@pytest.mark.parametrize("program", ["blastp", "hmmscan"])
def test_real_searches_equal_a_serial_run_though_the_farm_the_launcher_and_the_server_die(grid, program):
    shutil.copy(TUTORIAL / "globins45.fa", grid.work / "in")
    if program == "blastp":
        grid.call("makeblastdb", "-in", "in", "-dbtype", "prot", "-out", "ref")
        search = "blastp -db ref -outfmt 6"
    else:
        grid.call(
            "sh",
            "-ec",
            (
                f"for one in globins4 fn3; do hmmbuild $one {TUTORIAL}/$one.sto; cat $one >> ref; done;"
                " hmmpress ref"
            ),
        )
        search = "hmmscan -o /dev/null --tblout /dev/stdout ref -"

    def hits(text):
        return [line.split() for line in text.splitlines() if not line.startswith("#")]

    serial = hits(grid.call("sh", "-c", f"{search} < in").stdout.decode())
    # Each shard takes a ticket, so that the faults come at known points.
    ticketed = (
        f"until mv tickets/$(ls tickets | head -1) used/ 2> /dev/null; do sleep 0.05; done; exec {search}"
    )
    command = farm(
        "--records", 4, "--", "sh", "-c", ticketed.replace("ls tickets", "{ ls tickets; echo none; }")
    )
    grid.write({"used/none": "", "tickets/0": ""})
    process = grid.start("htcgrid", *command)
    for number, victim in enumerate(("farm", "launcher", "server", "database")):
        grid.write({f"tickets/{number}{letter}": "" for letter in "ab"})
        until(lambda: not list(grid.work.glob("tickets/*")))
        kill(process.pid if victim == "farm" else grid.pid(victim))
        if victim == "farm":
            process = grid.start("htcgrid", *command)
    grid.write({f"tickets/last{number}": "" for number in range(30)})
    assert process.wait(PATIENCE) == 0
    assert hits(grid.read("out")) == serial and len(serial) >= 45


def test_the_blast_example_works(grid):
    assert re.search(rb"The same [\d,]+ hits", grid.call(ROOT / "examples/blast/run", "search").stdout)


def test_the_listed_progress_counts_only_shards_that_have_succeeded(grid):
    def progress(job):
        return [grid.json("status", job)["progress"][name] for name in ("done", "total", "failed")]

    grid.write({"in": "1\n2\n3\n4\n"})
    command = ["htcgrid", "farm", "-i", "in", "--records=1", "--retries=0", "--shell"]
    waiting = grid.start(*command, "sleep 600", "-o", "never")
    until(lambda: grid.json("list")["jobs"])
    grid.await_running(1, 2)
    grid.cli("cancel", 1)
    waiting.wait()
    assert progress(1) == [0, 4, 0]

    grid.call(*command, "grep -v 2 || [ -e mended ]", "-o", "out", status=1)
    assert progress(2) == [3, 4, 1]
    grid.write({"mended": ""})
    grid.cli("retry", 2)
    grid.cli("wait", 2)
    assert progress(2) == [4, 4, 0]
