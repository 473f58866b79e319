"""Python functions as tasks. Each test is a script, as a user would run it."""

import signal
import subprocess
import textwrap

import pytest

from harness import PATIENCE, ROOT, kill, until

PYTHON = {"PYTHONPATH": str(ROOT / "cli/python"), "PYTHONDONTWRITEBYTECODE": "1"}
PRELUDE = """
import concurrent.futures as cf, os, pathlib, sys, time
import htcgrid

def note(name):
    with open(name, "a") as file:
        file.write(".")

def until(condition):
    while not condition():
        time.sleep(0.02)

def gated(name):
    note(name)
    until(pathlib.Path("go").exists)
    return name
"""


def write_script(grid, code):
    grid.write({"script.py": PRELUDE + textwrap.dedent(code)})
    return "/usr/bin/python3", "script.py"


def run(grid, code):
    return grid.call(*write_script(grid, code), env=PYTHON).stdout.decode().splitlines()


def start(grid, code):
    return grid.start(*write_script(grid, code), env=PYTHON, stdout=subprocess.PIPE)


@pytest.fixture
def grid(make_grid):
    return make_grid().up(2)


def test_many_small_calls_share_few_interpreters_and_start_the_gateway(make_grid):
    grid = make_grid()
    code = """
    with htcgrid.Executor() as executor:
        assert isinstance(executor, cf.Executor)
        pairs = list(executor.map(lambda a, b: (a * b, os.getpid()), range(3000), range(3000)))
    assert [product for product, _ in pairs] == [a * a for a in range(3000)]
    print(len({pid for _, pid in pairs}), executor.job.wait().state)
    """
    interpreters, state = run(grid, code)[0].split()
    assert int(interpreters) < 600 and state == "done"


def test_results_exceptions_and_futures_as_arguments(grid):
    grid.write({"model.py": "def solve(x):\n    return 1 / x\n"})
    code = """
    import dataclasses, threading, numpy, model

    @dataclasses.dataclass
    class Point:
        x: float

    class Awkward(Exception):
        def __init__(self, a, b):
            super().__init__(a)

    def awkward():
        raise Awkward("lost", 2)

    def noisy(size):
        print("to the log")
        os.system("echo from a child")
        return bytes(size)

    with htcgrid.Executor(memory="500M", cpus=numpy.int64(1)) as executor:
        half, broken = executor.submit(model.solve, 2), executor.submit(model.solve, x=0)
        assert executor.submit(Point, half).result() == Point(0.5)
        assert executor.submit(lambda parts: sum(parts["all"]), {"all": [half, half, 1]}).result() == 2
        assert set(cf.as_completed([half, broken])) == {half, broken}
        assert isinstance(broken.exception(), ZeroDivisionError)
        assert 'model.py", line 2, in solve' in str(broken.exception().__cause__)
        chain = executor.submit(model.solve, 0)
        for _ in range(2000):
            chain = executor.submit(abs, chain)
        assert isinstance(chain.exception(), ZeroDivisionError)
        assert "Awkward: lost" in str(executor.submit(awkward).exception())
        assert "pickle" in str(executor.submit(threading.Lock).exception())
        assert isinstance(executor.submit(sys.exit, 4).exception(), SystemExit)
        assert executor.submit(noisy, 5_000_000).result() == bytes(5_000_000)
        assert executor.submit(numpy.sum, numpy.ones(1_000_000)).result() == 1_000_000
        wide = executor.options(cpus=2, env={"COLOUR": "red"})
        assert wide.submit(lambda: os.environ["HTCGRID_CPUS"] + os.environ["COLOUR"]).result() == "2red"
        assert "1000" in str(executor.options(cpus=1000).submit(abs, 1).exception()).replace(",", "")
        assert executor.submit(abs, -1).result() == 1
    print(sum(b"to the log\\nfrom a child" in output.stderr for output in executor.job.output(check=False)))
    """
    assert run(grid, code) == ["1"]


def test_a_crash_or_an_exception_fails_only_its_own_call(grid):
    code = """
    def work(number):
        note(f"ran.{number}")
        if number == 70:
            os.abort()
        if number == 140:
            os._exit(0)
        if number == 30 or (number == 31 and os.path.getsize("ran.31") == 1):
            raise ValueError(number)
        return number

    with htcgrid.Executor(retries=1) as executor:
        futures = [executor.submit(work, number) for number in range(200)]
    for number, future in enumerate(futures):
        if future.exception():
            print(number, type(future.exception()).__name__, "SIGABRT" in str(future.exception()))
    """
    assert run(grid, code) == ["30 ValueError False", "70 Failed True", "140 Failed False"]
    assert (grid.read("ran.30"), grid.read("ran.31"), grid.read("ran.29")) == ("..", "..", ".")


def test_a_slow_call_holds_up_no_other_call_of_its_batch(grid):
    code = """
    import ctypes

    def work(number):
        note(f"ran.{number}")
        if number == 85:
            os.mkfifo("pipe")
            ctypes.PyDLL(None).open(b"pipe", 0)  # This keeps the interpreter's lock.
        return number

    with htcgrid.Executor() as executor:
        futures = [executor.submit(work, number) for number in range(160)]
        assert not cf.wait(futures[:85] + futures[86:]).not_done and not futures[85].done()
        until(futures[85].running)
        open("pipe", "w").close()
    print(sum(future.result() for future in futures))
    """
    assert run(grid, code) == [str(sum(range(160)))]
    assert {path.read_text() for path in grid.work.glob("ran.*")} == {"."}


def test_calls_are_cancelled_whether_they_wait_or_run(grid):
    code = """
    with htcgrid.Executor() as executor:
        first, second = executor.submit(gated, "a"), executor.submit(gated, "b")
        until(lambda: os.path.exists("a") and os.path.exists("b"))
        queued = [executor.submit(note, f"queued.{number}") for number in range(100)]
        child = executor.submit(note, first)
        until(lambda: executor.job.status().counts["ready"] > 5)
        cancelled = [future for future in queued[::2] if future.cancel()]
        assert first.cancel() and child.cancelled() and first in cf.wait([first]).done
        cf.wait(queued)
        note("go")
        assert second.result() == "b" and not second.cancel()
    assert len(cancelled) >= 25
    for number, future in enumerate(queued):
        assert os.path.exists(f"queued.{number}") == (future not in cancelled), number
    """
    run(grid, code)


def test_cancelling_the_job_cancels_the_futures(grid):
    script = start(grid, 'print(cf.wait([htcgrid.Executor().submit(gated, "a")]).done.pop().cancelled())')
    until((grid.work / "a").exists)
    grid.cli("cancel", 1)
    assert script.communicate(timeout=PATIENCE)[0] == b"True\n"


def test_an_interrupt_cancels_the_calls_that_have_no_key(grid):
    script = start(grid, 'with htcgrid.Executor() as executor:\n    executor.submit(gated, "a")')
    until((grid.work / "a").exists)
    script.send_signal(signal.SIGINT)
    script.wait(PATIENCE)
    until(lambda: grid.json("status", 1)["state"] == "cancelled")


def test_a_script_with_the_same_key_picks_up_what_has_ended_and_what_still_runs(grid):
    code = """
    import dataclasses, enum, random, helper
    SCALE = 2

    class Colour(enum.Enum):
        RED = 1

    @dataclasses.dataclass
    class Result:
        value: int

    def work(number, names):
        note(f"ran.{number}")
        return Result(number * SCALE * helper.factor() * Colour.RED.value)

    with htcgrid.Executor(key="study") as executor:
        results = [executor.submit(work, number, {"a", "b", "c", "d"}) for number in range(40)]
        total = executor.submit(lambda parts: note("summed") or sum(part.value for part in parts), results)
        samples = [executor.submit(lambda: random.random()) for _ in range(3)]
        assert total.result() and isinstance(results[0].result(), Result)
        slow = executor.submit(gated, "slow")
        print(total.result(), *{sample.result() for sample in samples}, flush=True)
        slow.result()
    """
    grid.write({"helper.py": "from deeper import factor\n", "deeper.py": "def factor():\n    return 1\n"})
    killed = start(grid, code)
    first = killed.stdout.readline().decode().split()
    until((grid.work / "slow").exists)
    kill(killed.pid)

    again = start(grid, "\n    # Lines have moved.\n" + code)
    assert sorted(again.stdout.readline().decode().split()) == sorted(first) and len(first) == 4
    grid.open_gate()
    assert again.wait(PATIENCE) == 0
    assert {grid.read(name) for name in ("ran.0", "ran.39", "summed", "slow")} == {"."}
    assert [job["state"] for job in grid.json("list")["jobs"]] == ["done"]

    assert run(grid, code.replace("SCALE = 2", "SCALE = 3"))[0].startswith("2340 ")
    grid.write({"deeper.py": "def factor():\n    return 10\n"})
    assert run(grid, code)[0].startswith("15600 ")
    assert (grid.read("ran.0"), grid.read("slow")) == ("...", ".")


def test_an_interrupt_leaves_the_calls_that_have_a_key(grid):
    code = 'with htcgrid.Executor(key="k") as executor:\n    print(*executor.map(gated, "abc"))'
    script = start(grid, code)
    until((grid.work / "b").exists)
    script.send_signal(signal.SIGINT)
    script.wait(PATIENCE)
    grid.open_gate()
    grid.cli("wait", 1)
    assert run(grid, code) == ["a b c"] and {grid.read(name) for name in "abc"} == {"."}


def test_a_key_notices_every_kind_of_change(grid):
    grid.write({"package/__init__.py": "", "package/model.py": "N = 1\n", "other/x": ""})
    code = """
    import functools, string
    from random import random
    start = time.time()

    def imports():
        from package import model
        return model.N

    def results(n):
        @functools.wraps(string.capwords)
        def wrapper():
            return n

        partial = functools.update_wrapper(functools.partial(abs, n), imports)
        with htcgrid.Executor(key="k") as executor:
            futures = [executor.submit(function) for function in (imports, wrapper, partial, os.getcwd)]
            htcgrid.Executor(key="k")
            return [future.result() for future in futures] + [executor.submit(abs, n).result()]

    assert results(1) == [1, 1, 1, os.getcwd(), 1]
    pathlib.Path("package/model.py").write_text("N = 2\\n")
    assert results(2) == [2, 2, 2, os.getcwd(), 2]
    os.chdir("other")
    assert results(2)[3] == os.getcwd()
    with htcgrid.Executor(key="k") as executor:
        print(executor.submit(lambda: range(9).start + random()).result())
    """
    assert run(grid, code) == run(grid, code.replace("assert results", "# "))


def test_calls_share_no_state_and_draw_different_numbers(grid):
    grid.write({"noisy": '#!/bin/sh\necho Welcome\nexec python3 "$@"\n'})
    code = """
    import functools
    from random import random
    from numpy.random import rand

    def grow(items, item):
        items.append(item)
        return len(items)

    with htcgrid.Executor(python="./noisy") as executor:
        assert set(executor.map(functools.partial(grow, []), range(48))) == {1}
        assert len({x for pair in executor.map(lambda _: (random(), rand()), range(4)) for x in pair}) == 8
        parent, slow = executor.submit(list, [1, 2]), executor.submit(gated, "slow")
        child = executor.submit(lambda items, _: items, parent, slow)
        assert executor.submit(max, executor.submit(int, "x"), slow).exception()
        parent.result().clear()
        note("go")
        assert child.result() == [1, 2]
    """
    run(grid, code)


def test_results_outlast_a_restart_of_the_server(grid):
    script = start(grid, 'print(*htcgrid.Executor().map(gated, "abc"))')
    until((grid.work / "b").exists)
    kill(grid.pid("server"))
    grid.open_gate()
    assert script.communicate(timeout=PATIENCE)[0] == b"a b c\n"


def test_calls_run_through_a_remote_gateway(gram):
    code = f"""
    with htcgrid.Executor(env={PYTHON}) as executor:
        print(sum(executor.map(len, [bytes(10_000)] * 100)))
    """
    assert gram.grid.call(*write_script(gram.grid, code), env={**PYTHON, **gram.env}).stdout == b"1000000\n"


def test_parents_that_wait_for_their_children_leave_them_the_slots(make_grid):
    code = """
    def leaves(depth):
        if depth == 0:
            return int(next(htcgrid.Client().submit(["echo", 1]).output()).text)
        with htcgrid.Executor() as executor:
            return sum(executor.map(leaves, [depth - 1] * 2))

    print(leaves(3))
    """
    assert run(make_grid().up(1), code) == ["8"]


def test_the_package_builds_as_a_wheel_and_installs_from_a_git_url(grid):
    script = f"""
    mkdir -p repository/cli && cp -r {ROOT}/cli/python repository/cli/ && cd repository
    git init -q && git add . && git -c user.name=test -c user.email=test@localhost commit -qm package && cd ..
    python3 -m venv --system-site-packages --without-pip environment
    pip="environment/bin/python -m pip --quiet --disable-pip-version-check"
    $pip wheel --no-index --no-build-isolation --no-deps repository/cli/python
    $pip install --no-index --no-build-isolation "git+file://$PWD/repository#subdirectory=cli/python"
    environment/bin/python -c 'import htcgrid; print(htcgrid.Executor().submit(pow, 2, 10).result())'
    """
    assert grid.call("bash", "-ec", script).stdout == b"1024\n"
    assert len(list(grid.work.glob("htcgrid-*-py3-none-any.whl"))) == 1
