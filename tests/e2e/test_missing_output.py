"""Whatever delivers output fails if a part of it is missing, after it has delivered the rest."""

import contextlib
import json
import os
import pickle
import socket


import pytest

import gram5
import htcgrid
from harness import SANITIZER, until
from soap import shell

SETTINGS = 'captured_output = "1K"\noverflow_output = "63K"'
# Only task 2 prints much.
COMMAND = ["sh", "-c", 'if [ "$1" = 2 ]; then seq "$0"; else echo "task $1"; fi']


def numbers(count):
    return "".join(f"{number}\n" for number in range(1, count + 1)).encode()


def leave_on_node(grid, job, index, printed, dropped=0):
    """Stores a stream as release 0.1.0 did: its beginning in the database, and the rest on its node."""
    path = grid.home / "output" / f"{job}.{index}.1.stdout"
    path.write_bytes(printed[1024:])
    task = f"job_id = {job} and task_index = {index}"
    grid.sql(f"""delete from output_chunk where {task};
        insert into output_chunk values ({job}, {index}, 1, 1, 0, '\\x{printed[:1024].hex()}');
        update output_overflow set host = '{socket.gethostname()}', path = '{path}', dropped = {dropped}
        where {task}""")
    return path


def cut(grid, job, printed):
    leave_on_node(grid, job, 2, printed, dropped=5)


def delete(grid, job, printed):
    leave_on_node(grid, job, 2, printed).unlink()


def shorten(grid, job, printed):
    os.truncate(leave_on_node(grid, job, 2, printed), 100)


def make_unreadable(grid, job, printed):
    (path := leave_on_node(grid, job, 2, printed)).unlink()
    path.mkdir()


def purge(grid, job, printed):
    grid.cli("purge", f"{job}.2")


def remove_from_store(grid, job, printed):
    [path] = grid.home.glob(f"files/output/{job}/*")
    path.unlink()


# For each: how many numbers task 2 prints, what becomes of them, how many bytes are left, and the cause.
LOSSES = {
    "cut": (2000, cut, 8893, "was cut"),
    "deleted": (2000, delete, 1024, "cannot be read here"),
    "short": (2000, shorten, 1124, "cannot be read here"),
    "unreadable": (2000, make_unreadable, 1024, "cannot be read here"),
    "purged": (9000, purge, 0, "has been purged"),
    "short and purged": (3, purge, 0, "has been purged"),
    "not in the store": (9000, remove_from_store, 0, "file store lacks"),
}


@pytest.fixture
def grid(make_grid):
    return make_grid(settings=SETTINGS).up(2)


def python_client(grid):
    return htcgrid.Client(f"unix:{grid.home}/run/api.sock")


def damaged_job(grid, loss):
    """Returns the arguments of `run` that name it, and what is left of task 2's output."""
    count, damage, left, _ = LOSSES[loss]
    work = ["--key", loss, "--array", "1-3", "--", *COMMAND, count, "{}"]
    grid.cli("wait", job := grid.submit(*work))
    damage(grid, job, numbers(count))
    return work, numbers(count)[:left]


def test_run_and_cat_fail_after_printing_all_the_rest(grid):
    for loss, (*_, cause) in LOSSES.items():
        work, left = damaged_job(grid, loss)
        for command in (["run", *work], ["cat", "last"], ["cat", "last", "--follow"]):
            result = grid.cli(*command, status=2)
            assert result.stdout == b"task 1\n" + left + b"task 3\n", loss
            assert cause in result.stderr.decode() and b"is incomplete" in result.stderr
        result = grid.cli("cat", "last", "--json", status=2)
        tasks = json.loads(result.stdout)["tasks"]
        assert [task["stdout"] for task in tasks] == ["task 1\n", left.decode(), "task 3\n"]
        assert [len(task["overflow"]) for task in tasks] == [0, 1, 0] and cause in result.stderr.decode()
        assert (grid.text("cat", "last.3"), grid.text("cat", "last", "--stderr")) == ("task 3\n", "")


def test_python_raises_and_keeps_all_the_rest(grid):
    for loss, (*_, cause) in LOSSES.items():
        _, left = damaged_job(grid, loss)
        job = python_client(grid).job(grid.json("status", "last")["id"])
        outputs = job.output()
        assert next(outputs).text == "task 1\n"
        with pytest.raises(htcgrid.IncompleteOutput, match=f"task {job.id}.2 .*{cause}") as raised:
            next(outputs)
        assert pickle.loads(pickle.dumps(raised.value)).output.stdout == left
        with pytest.warns(match=cause):
            assert [output.truncated for output in job.output(check=False)] == [False, True, False]


CLIENT = r"""
#include <iostream>
#include <htcgrid/client.hpp>
void print(const htcgrid::OutputPage& page) { for (const auto& task : page.tasks) std::cout << task.out; }
int main(int, char** words) {
    try {
        print(htcgrid::Client{}.output(htcgrid::JobId{std::stol(words[1])}));
    } catch (const htcgrid::IncompleteOutput& error) {
        print(error.page());
        std::cerr << error.what();
        return 1;
    }
}
"""


@pytest.mark.skipif(bool(SANITIZER), reason="it would have to be built with the sanitizer too")
def test_the_cpp_client_includes_long_output_or_throws(grid):
    grid.build_client(CLIENT)
    grid.cli("wait", job := grid.submit("--", "seq", 2000))
    assert grid.call("./client", job).stdout == numbers(2000)
    for loss, (*_, cause) in LOSSES.items():
        _, left = damaged_job(grid, loss)
        result = grid.call("./client", grid.json("status", "last")["id"], status=1)
        assert result.stdout == b"task 1\n" + left + b"task 3\n" and cause in result.stderr.decode()


def test_json_holds_long_output_whole(grid):
    grid.cli("wait", job := grid.submit("--", "sh", "-c", "seq 2000; seq 1000 >&2"))
    [task] = grid.json("cat", job)["tasks"]
    assert (task["stdout"].encode(), task["stderr"].encode()) == (numbers(2000), numbers(1000))
    assert task["overflow"] == []


def test_standard_error_past_its_limit_fails_its_task_too(grid):
    said = grid.cli("run", "sh", "-c", "seq 900000 >&2; sleep 100", status=143).stderr
    assert said.startswith(numbers(90000)[: 64 * 1024]) and b"its stderr passed the limit of 64K" in said


def test_a_retry_brings_back_what_was_purged(grid):
    grid.cli("run", "sh", "-c", "seq 2000; test -e go", status=1)
    grid.cli("purge", "last.1")
    grid.cli("purge", "last.1")
    assert "8.7K are gone" in grid.refusal("cat", "last")
    grid.open_gate()
    grid.cli("retry", "last")
    assert grid.cli("cat", "last", "--follow").stdout == numbers(2000)


def test_fetch_fails_for_purged_files_after_writing_the_others(grid):
    grid.cli("run", "--array", "1-3", "--output", "{}", "--", "sh", "-c", "echo {} > {}")
    grid.cli("purge", "last.2")
    grid.cli("wait", "last")
    assert "cannot fetch '2'" in grid.refusal("fetch", "last", "--to", "again")
    assert sorted(os.listdir(grid.work / "again")) == ["1", "3"]


def test_output_on_another_host_fails_a_remote_reader(make_gram):
    gram = make_gram(settings=SETTINGS)
    gram.grid.cli("run", "seq", 2000)
    leave_on_node(gram.grid, 1, 1, numbers(2000))
    gram.grid.sql("update output_overflow set host = 'far'")
    result = gram.grid.cli("cat", "last", env=gram.env, status=2)
    assert result.stdout == numbers(2000)[:1024] and b"on far, which cannot be read here" in result.stderr


def test_grid_clients_get_long_output_and_are_told_if_it_passes_the_limit(make_gram):
    gram = make_gram(settings=SETTINGS)
    client = gram5.Client(gram)
    for count, state in ((9000, gram5.DONE), (90000, gram5.FAILED)):
        with contextlib.closing(gram5.Listener(client.file)) as listener:
            rsl = f'&(executable=/usr/bin/seq)(arguments={count})(stdout="{listener.url}/dev/stdout")'
            client.submit(rsl, listener)
            assert listener.last_callback()["status"] == state
            assert listener.output().startswith(numbers(count)[: 64 * 1024])
        # Expiry need not spare what a client has got.
        until(lambda: "waiting for" not in gram.grid.text("status", "last"))
    gram.grid.write({"job.xml": f"<job>{shell('seq 90000')}</job>"})
    result = gram.ws("-submit", "-s", "-F", gram.url, "-f", "job.xml", status=None)
    assert result.returncode != 0 and b"passed the limit" in result.stderr
    assert result.stdout == numbers(90000)[: 64 * 1024]


def test_a_ws_client_streams_all_of_long_output_that_also_goes_to_a_file(make_gram):
    gram = make_gram(settings=SETTINGS)
    gram.grid.write({"job.xml": f"<job>{shell('seq 2000')}<stdout>{gram.grid.work}/log</stdout></job>"})
    assert gram.ws("-submit", "-s", "-F", gram.url, "-f", "job.xml").stdout == numbers(2000)
    assert gram.grid.read("log").encode() == numbers(2000)


def test_a_farm_passes_on_long_standard_error(grid):
    grid.write({"in": "2000\n9000\n"})
    script = "seq $(cat) >&2; echo ok"
    said = grid.cli("farm", "-i", "in", "-o", "out", "--records", 1, "--", "sh", "-c", script).stderr
    assert numbers(2000) + numbers(9000) in said
    assert grid.read("out") == "ok\nok\n"
