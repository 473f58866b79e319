"""The Python package, against real gateways."""

import contextlib
import os
import pickle
import re
import socket
import tempfile
import threading
import tomllib
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path

import pytest

import htcgrid
from harness import GATED, PATIENCE, ROOT, Grid, free_port, kill, remove_tree, stopped
from htcgrid import _transport
from pki import HOUR, Authority


@pytest.fixture(scope="module")
def running_grid():
    root = Path(tempfile.mkdtemp(prefix="htcgrid-test-"))
    root.chmod(0o711)
    grid = Grid(root / "shared")
    try:
        yield grid.up(2)
    finally:
        grid.close()
        remove_tree(root)


@pytest.fixture
def grid(running_grid):
    """Starting a gateway takes longer than most of these tests, so they have only a directory each."""
    running_grid.work = Path(tempfile.mkdtemp(dir=running_grid.base))
    yield running_grid
    for job in running_grid.json("list", "--unfinished")["jobs"]:
        running_grid.cli("cancel", job["id"])


@pytest.fixture
def connect(monkeypatch):
    """Makes a client with the directory and the variables that the home's commands have, and no others."""

    def make(grid, *arguments, env={}, **options):
        for name in list(os.environ):
            monkeypatch.delenv(name)
        for name, value in {**grid.env, **env}.items():
            monkeypatch.setenv(name, value)
        monkeypatch.chdir(grid.work)
        return htcgrid.Client(*arguments, **options)

    return make


@pytest.fixture
def client(connect, grid):
    return connect(grid)


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(_transport, "FIRST_CONTACT_TIMEOUT", 0)


@contextlib.contextmanager
def refused(kind, words, error=htcgrid.Error):
    with pytest.raises(error, match=words) as raised:
        yield
    assert raised.value.kind == kind


def texts(job):
    return [output.text for output in job.output()]


def in_background(function, *arguments):
    """Returns a function that gives its result. Unlike a pool's, its thread cannot hang the tests."""
    results = []
    thread = threading.Thread(target=lambda: results.append(function(*arguments)), daemon=True)
    thread.start()
    return lambda: thread.join(PATIENCE) or results[0]


def test_thousands_of_inputs_come_back_in_order_with_those_that_print_nothing(client):
    job = client.map(["printf", "%s"], (number if number % 3 else "" for number in range(2100)))
    assert texts(job) == [str(number) if number % 3 else "" for number in range(2100)]
    assert [task.index for task in job.tasks("done")] == list(range(1, 2101))
    assert job.wait().counts["done"] == 2100 and list(job.tasks("failed")) == []
    large = client.map(["sh", "-c", 'head -c 900000 /dev/zero; echo "$0"'], range(12))  # Of several pages.
    assert [output.stdout for output in large.output()] == [bytes(900_000) + b"%d\n" % n for n in range(12)]


def test_bytes_arrive_as_they_are(client):
    inputs = [b"caf\xe9", "né\n'$x", os.fsdecode(b"\xff"), Path("a b"), 0.5]
    job = client.map(["sh", "-c", 'printf %s "$0"; printf %s "$V" >&2'], inputs, env={"V": b"\xfe"})
    outputs = list(job.output())
    assert [output.stdout for output in outputs] == [b"caf\xe9", "né\n'$x".encode(), b"\xff", b"a b", b"0.5"]
    assert [os.fsencode(output.task.input) for output in outputs] == [output.stdout for output in outputs]
    assert (outputs[0].text, outputs[0].stderr) == ("caf\ufffd", b"\xfe")


def test_output_comes_as_tasks_end_and_cancel_ends_the_rest(client, grid):
    job = client.map(["sh", "-c", 'until [ -e "$0" ]; do sleep 0.05; done; echo "$0"'], [".", "go", "x", "y"])
    outputs = job.output(check=False)
    assert next(outputs).text == ".\n"
    with pytest.raises(TimeoutError, match=f"job {job.id} is still"):
        job.wait(0.05)
    second = in_background(next, outputs)
    grid.open_gate()
    assert second().text == "go\n"
    assert job.cancel(3) == 1 and next(outputs).task.reason == "cancelled"
    assert job.cancel() == 1
    with refused("cancelled", "cancelled", htcgrid.Failed):
        job.wait()
    assert job.status().counts["cancelled"] == 2 and [output.task.index for output in outputs] == [4]


def test_a_failure_says_why_and_a_retry_brings_back_what_came_after(client, grid):
    job = client.map(["sh", "-c", r'[ -e "$0" ] || ! printf "no\033 $0" >&2'], [".", "missing"])
    good, behind = (client.submit(["echo", "ran"], after=after) for after in (job.task(1), [job]))
    anyway = client.submit(["echo", "ran"], after_any=job)
    outputs = job.output()
    assert next(outputs).task.state == "done"
    for call in (lambda: next(outputs), job.wait):
        with refused("failed", rf"(?s)status 1.*task {job.id}\.2 ends:\s+no\\x1b missing$", htcgrid.Failed):
            call()
    assert list(job.tasks("failed")) == [htcgrid.Task(job.id, 2, "missing", "failed", 1, None, "exit", 1)]
    assert texts(good) == texts(anyway) == ["ran\n"]
    assert behind.wait(check=False).state == "cancelled" and behind.task(1).reason == "dependency"
    assert job.why() + "\n" == grid.text("why", job.id)
    grid.write({"missing": ""})
    assert job.retry() == 1
    assert texts(client.job(behind.id)) == ["ran\n"]


def test_a_task_gets_what_the_command_line_would_give_it(connect, grid):
    source = (ROOT / "cli/submission/environment.cpp").read_text()
    names = {name + "X" * name.endswith("_") for name in re.findall(r'"([A-Z_]+)"', source)}
    names -= {"HTCGRID_HOME", "HTCGRID_URL"}
    signs = {name for name in names if re.search("(JOB_?ID|TASK_ID|SCRATCH_DIR)$", name)} - {"JOB_ID"}
    show = ["sh", "-c", "pwd; umask; env | grep -v ^HTCGRID_JOB_ | sort"]
    for outer in (names - signs, *(names - signs | {sign} for sign in signs)):
        env = {**dict.fromkeys(outer, "1"), "MINE": "1"}
        assert texts(connect(grid, env=env).submit(show)) == [grid.text("run", "--", *show, env=env)]
    clean = htcgrid.Client().submit(show, clean_env=True, env={"A": 1})
    assert texts(clean) == [grid.text("run", "--clean-env", "--env", "A=1", "--", *show, env=env)]


def test_tasks_that_differ_are_one_job(client, grid):
    grid.write({"d/.keep": ""})
    grid.cli("resource", "set", "solver", 1)
    show = "cat made; echo $A $HTCGRID_CPUS"
    tasks = [
        {"after": ["make"], "command": show, "shell": True, "cwd": "d", "cpus": 2},
        {"name": "make", "command": ["echo", 1], "stdout": "d/made", "resources": {"solver": 0.5}},
    ]
    assert texts(client.submit_tasks(tasks, env={"A": "a"})) == ["1\na 2\n", ""]
    assert client.job(grid.json("status", "last")["id"]).task("make").index == 2
    with pytest.raises(TypeError, match="no option 'comand'"):
        client.submit_tasks([{"comand": ["true"]}])


def test_the_output_of_an_open_job_comes_until_it_is_closed(client):
    job = client.open_job()
    assert job.add([{"command": ["echo", "a"]}]) == range(1, 2)
    outputs = job.output()
    assert next(outputs).text == "a\n"
    assert job.add([{"command": ["echo", word]} for word in "bc"], key="k") == range(2, 4)
    job.close()
    assert [output.text for output in outputs] == ["b\n", "c\n"]


def test_each_option_reaches_the_gateway(client, grid):
    grid.write({"d/in.a": "text", "d/e/.keep": ""})
    needs = {"cpus": 2, "memory": 2**27, "gpus": 0, "time": 90, "mode": "co", "nodes": 1, "ranks": 2}
    labels = {"name": "n", "project": "p", "key": "k", "priority": 3}
    paths = {"cwd": Path("d"), "stdin": "in.{}", "stdout": "out.{}", "stderr": "err.{}"}
    options = {**needs, **labels, **paths, "time": timedelta(seconds=90), "site": "local", "after": None}
    job = client.map(["sh", "-c", 'cat; echo "$#" >&2'], ["a"], **options)
    assert job.wait().name == "n" and (grid.read("d/out.a"), grid.read("d/err.a")) == ("text", "0\n")
    assert grid.json("status", job.id).items() >= {**labels, "resources": needs}.items()
    assert client.map(["sh", "-c", 'cat; echo "$#" >&2'], ["a"], **options).id == job.id
    for places in (["d", "d/e"], [grid.work / "d", grid.work / "d/e"]):
        assert texts(client.map(["pwd"], places, cwd="{}")) == [f"{grid.work}/d\n", f"{grid.work}/d/e\n"]
    failing = client.map(["false"], range(50), retries=2, max_failures=1, max_running=1)
    assert failing.wait(check=False).counts["failed"] == 1 and next(failing.tasks("failed")).attempts == 3


def test_bad_input_is_refused_with_the_remedy_and_submits_nothing(client, grid):
    job = client.submit(["true"], key="taken")
    for words, call in [
        ("the command is a list", lambda: client.submit("echo a")),
        ("the inputs are a list", lambda: client.map(["echo"], "abc")),
        ("the inputs are a list", lambda: client.map(["echo"], None)),
        ("but not None", lambda: client.map(["echo"], [None])),
        ("no option 'cpu'; there are .*cpus", lambda: client.submit(["true"], cpu=2)),
        ("rows of a table are dictionaries", lambda: client.sweep(["true"], table=["a"])),
        (r"client.job\(7\)", lambda: client.submit(["true"], after=[job.id])),
    ]:
        with pytest.raises(TypeError, match=words):
            call()
    for kind, words, call in [
        ("invalid", "is not a size", lambda: client.submit(["true"], memory="4")),
        ("invalid", "is not a duration", lambda: client.submit(["true"], time="10:30")),
        ("invalid", "at least one value", lambda: client.sweep(["true"], {"a": []})),
        ("invalid", "no inputs", lambda: client.map(["echo"], [])),
        ("invalid", "names no program", lambda: client.map([], ["true"])),
        ("invalid", "NUL", lambda: client.map(["echo"], ["\0"])),
        ("invalid", "name of a variable", lambda: client.submit(["true"], env={"A=B": "c"})),
        ("invalid", "all absolute", lambda: client.map(["pwd"], ["/", "a"], cwd="{}")),
        ("invalid", "could never run", lambda: client.submit(["true"], cpus=1000)),
        ("invalid", "is not one of", lambda: list(job.tasks("a b&c"))),
        ("too_large", "the limit is 131,071", lambda: client.map(["echo"], ["x" * 2**17])),
        ("conflict", "runs something else", lambda: client.submit(["false"], key="taken")),
        ("not_found", "there is no job 9999", lambda: client.job(9999)),
        ("not_found", "numbered from 1", lambda: job.task(0)),
        ("not_found", rf"there is no task {job.id}\.2", lambda: job.cancel(2)),
        ("invalid", "https://HOST:PORT or unix:PATH", lambda: htcgrid.Client("http://localhost")),
        ("invalid", "https://HOST:PORT or unix:PATH", lambda: htcgrid.Client("https://localhost:port")),
        ("invalid", "https://HOST:PORT or unix:PATH", lambda: htcgrid.Client("https://local host")),
        ("invalid", "one token", lambda: htcgrid.Client("https://localhost", token="a\nb")),
    ]:
        with refused(kind, words):
            call()
    assert grid.json("status", "last")["id"] == job.id
    copied = pickle.loads(pickle.dumps(htcgrid.Failed("failed", "words")))  # As from a process pool.
    assert (type(copied), copied.kind, str(copied)) == (htcgrid.Failed, "failed", "words")


def test_long_output_is_whole_or_says_that_it_is_not(connect, make_grid):
    grid = make_grid(settings='captured_output = "1K"\noverflow_output = "3M"').up(1)
    client = connect(grid)
    numbers = "".join(f"{number}\n" for number in range(1, 300_001))
    job = client.submit(["seq", 300_000])
    [output] = job.output()
    assert output.text == numbers and not output.truncated
    _, kept = grid.api("POST", "/v1/jobs", {"command": ["seq", "300000"], "streams": {"keep_stdout": True}})
    assert texts(client.job(kept["id"])) == [numbers]

    os.truncate(*grid.home.glob(f"files/output/{job.id}/*"), 2**20)
    with pytest.warns(match="file store lacks") as warned:
        [output] = job.output(check=False)
    assert output.truncated and output.text == numbers[: 2**20] and warned[0].filename == __file__
    with pytest.raises(htcgrid.Failed, match="passed the limit"):
        next(client.submit(["seq", 600_000]).output())


def test_calls_ride_out_a_kill_of_the_server_and_of_the_database(connect, make_grid):
    grid = make_grid().up(2)
    client = connect(grid)
    job = client.submit(GATED)
    grid.await_running(job.id)
    waiting, reading = in_background(job.wait), in_background(texts, job)
    server = grid.pid("server")
    with stopped(grid.supervisor()):
        kill(server)
        asking = in_background(job.status)
    assert asking().state == "running"
    kill(grid.pid("database"))
    assert texts(client.submit(["echo", "after"])) == ["after\n"]
    grid.open_gate()
    assert waiting().state == "done" and reading() == ["attempt 1\n"]


def test_a_submission_whose_answer_is_lost_is_one_job(connect, grid):
    def relay(listener):
        for is_lost in (True, False):
            with listener.accept()[0] as near, socket.socket(socket.AF_UNIX) as far:
                far.connect(str(grid.home / "run/api.sock"))
                request = b""
                while not request.endswith(b"}"):
                    request += near.recv(65536)
                far.sendall(request.replace(b"\r\n", b"\r\nConnection: close\r\n", 1))
                answer = b"".join(iter(lambda: far.recv(65536), b""))
                near.sendall(answer[:-5] if is_lost else answer)
        return answer

    with socket.create_server(str(grid.base / "relay"), family=socket.AF_UNIX) as listener:
        relayed = in_background(relay, listener)
        job = connect(grid, env={"HTCGRID_URL": f"unix:{grid.base}/relay"}).submit(["true"], name="lost")
        assert b'"created":false' in relayed()
    assert [listed["id"] for listed in grid.json("list")["jobs"] if listed["name"] == "lost"] == [job.id]


def test_it_finds_and_starts_a_home_of_any_path_and_says_when_that_is_down(connect, make_grid, impatient):
    grid = make_grid(home_name=f"{'a long name ' * 10}/.htcgrid")
    client = connect(grid, env={"HTCGRID_HOME": "", "HOME": str(grid.home.parent)})
    with ThreadPoolExecutor(8) as pool:
        shown = list(pool.map(lambda number: texts(client.submit(["echo", number])), range(16)))
    assert shown == [[f"{number}\n"] for number in range(16)]
    assert connect(grid, f"unix:{grid.home}/run/api.sock").job(1).wait().state == "done"
    grid.cli("down")
    with refused("unavailable", "start one with 'htcgrid up'"):
        client.job(1)
    with refused("unavailable", "tell its administrator"):
        connect(grid, f"unix:{grid.home}/run/api.sock").job(1)


def test_over_https_it_shows_a_proxy_or_a_token(connect, gram, impatient):
    grid, show = gram.grid, ["sh", "-c", 'echo "$PWD $MINE $GIVEN"']
    client = connect(grid, env={**gram.env, "MINE": "a"})
    job = client.submit(show, env={"GIVEN": "b"})
    assert texts(job) == [f"{grid.api('GET', '/v1/account')[1]['home']}  b\n"]
    gram.ca.issue("Ann").proxy(life=-HOUR).save(gram.ann.file)
    with refused("forbidden", "has expired"):
        job.status()
    gram.ca.issue("Ann").proxy().save(gram.ann.file)
    kill(grid.pid("server"))
    assert job.status().state == "done"

    token = grid.text("token", "create")
    no_proxy = {**gram.env, "X509_USER_PROXY": "absent"}
    assert connect(grid, env={**no_proxy, "HTCGRID_TOKEN": token}).job(job.id).wait().state == "done"
    assert connect(grid, gram.url, env={**no_proxy, "HTCGRID_URL": ""}, token=token).job(job.id).id == job.id
    with refused("forbidden", "the token is unknown"):  # The gateway answers before it has read all this.
        connect(grid, env=gram.env, token="wrong").map(["echo"], ["x" * 100_000] * 100)
    Authority("Other CA").install(grid.base / "other")
    for kind, words, env in [
        ("invalid", "absent' cannot be used .No such file", no_proxy),
        ("invalid", "needs a certificate and its key", {"X509_USER_PROXY": str(gram.grid_map)}),
        ("unavailable", "is not trusted", {"X509_CERT_DIR": str(grid.base / "other")}),
        ("unavailable", "does not answer", {"HTCGRID_URL": f"https://localhost:{free_port()}"}),
    ]:
        with refused(kind, words):
            connect(grid, env={**gram.env, **env}).job(job.id)


def test_the_example_works(grid):
    env = {"PYTHONPATH": str(ROOT / "cli/python"), "PYTHONDONTWRITEBYTECODE": "1"}
    assert grid.call(ROOT / "examples/count_primes.py", env=env).stdout == b"9592 primes, from 20 tasks\n"
    assert list(grid.work.iterdir()) == []


def test_the_package_has_the_version_of_the_programs_and_its_page_names_all_of_it(make_grid):
    project = tomllib.loads((ROOT / "cli/python/pyproject.toml").read_text())["project"]
    assert project["version"] in make_grid().text("--version").split()
    public = [*htcgrid.__all__, *htcgrid.Options.__annotations__]
    for kind in (htcgrid.Client, htcgrid.Job, htcgrid.Status, htcgrid.Task, htcgrid.Output):
        public += [name for name in (*vars(kind), *kind.__annotations__) if not name.startswith("_")]
    page = (ROOT / "docs/guide/python.md").read_text()
    assert [name for name in public if not re.search(rf"`(\w+\.)?{name}[`(]", page)] == []
