"""htcgrid-gahp, spoken to directly."""

import os

import pytest

from gahp import COMPLETED, HELD, IDLE, REMOVED, RUNNING, Gahp
from harness import kill, stopped, until
from pki import HOUR


@pytest.fixture
def gahp(grid):
    return Gahp(grid)


def gated(grid):
    return f"echo ran >> {grid.work}/runs; until [ -e {grid.work}/go ]; do sleep 0.05; done; echo result"


def files_in(directory):
    return {
        str(path.relative_to(directory)): path.read_text() for path in directory.rglob("*") if path.is_file()
    }


def test_the_line_protocol(gahp):
    assert "BLAH_JOB_SUBMIT" in gahp.say("COMMANDS") and gahp.say("VERSION").startswith("S $GahpVersion")
    bad = [
        ["NONSENSE"],
        [],
        ["BLAH_PING"],
        ["BLAH_PING", "x", "y"],
        ["BLAH_JOB_SUBMIT", "1", "x" * 9_000_000],
    ]
    assert [gahp.say(*line) for line in bad] == ["E"] * len(bad)
    assert gahp.ask("BLAH_JOB_STATUS", "../x")[::2] == ["1", "0"]
    assert gahp.ask("BLAH_JOB_REFRESH_PROXY", "id", "file")[0] == "1"
    assert gahp.say("ASYNC_MODE_ON") == "S"
    assert sorted([gahp.say("BLAH_PING", "7", "htcgrid"), gahp.hear()]) == ["R", "S"]
    assert [gahp.say("RESULTS"), gahp.hear(), gahp.say("QUIT")] == ["S 1", "7 0 NULL", "S"]
    assert gahp.process.wait() == 0


def test_arguments_variables_and_resources(grid, gahp):
    script = 'printf "[%s]" "$@" "$A" "$B"'
    new = {"Arguments": "a two' 'words it''''s \"q\" a\\b '' {}", "Environment": "A=x' 'y B="}
    needs = {"BatchProject": "p", "BatchRuntime": 600, "RequestMemory": 256, "NodeNumber": 2, "JobName": "n"}
    assert gahp.run(script, Out="new", **new, **needs)[1].startswith("[ExitBySignal=false;ExitCode=0;")
    gahp.run(script, Out="old", Args="a  b\"c 'd", Env="A=1|B=2 3", EnvDelim="|")
    assert (grid.work / "new").read_text() == '[a][two words][it\'s]["q"][a\\b][][{}][x y][]'
    assert (grid.work / "old").read_text() == "[a][b\"c]['d][1][2 3]"
    job = grid.json("status", 1)
    assert [job["project"], job["name"], *map(job["resources"].get, ("time", "memory", "cpus"))] == [
        "p",
        "n",
        600,
        256 << 20,
        2,
    ]
    gahp.run("", Cmd="/bin/echo", TransferExecutable=False, Args="here", Out="echo")
    assert (grid.work / "echo").read_text() == "here\n"


def test_files_travel_as_in_htcondor(grid, gahp):
    place = grid.work / "place"
    given = {"in": "typed\n", "deep/one": "1", "tree/two": "2", "flat/three": "3", "same": "s"}
    for name, text in given.items():
        (place / name).parent.mkdir(parents=True, exist_ok=True)
        (place / name).write_text(text)
    inputs = {"Iwd": str(place), "In": "in", "TransferInput": "deep/one, tree,flat/,same"}
    script = (
        "cat; echo e >&2; cat one tree/two three > all; printf x >> one; touch .hidden; mkdir d; touch d/left"
    )
    gahp.run(script, Out="both", Err="both", **inputs)
    assert files_in(place) == {**given, "both": "typed\ne\n", "all": "123", "one": "1x"}

    place = grid.work / "other"
    script = (
        "mkdir -p a b c; echo 1 > a/one; echo 2 > b/two; echo 3 > c/three; echo 4 > 'x;y'; touch unwanted;"
        " seq 400000"
    )
    wanted = {
        "TransferOutput": "a/one,b,c/,x;y",
        "TransferOutputRemaps": f"x\\;y = res/z; b={grid.work}/moved",
    }
    gahp.run(script, Iwd=str(place), Out="log/out", **wanted)
    long = "".join(f"{number}\n" for number in range(1, 400_001))
    assert files_in(place) == {"one": "1\n", "three": "3\n", "res/z": "4\n", "log/out": long}
    assert files_in(grid.work / "moved") == {"two": "2\n"}


def test_each_ending_is_told_truly(grid, gahp):
    assert gahp.run("exit 3", TransferOutput="never")[1].startswith("[ExitBySignal=false;ExitCode=3;")
    assert gahp.run("kill -9 $$")[1].startswith("[ExitBySignal=true;ExitSignal=9;")
    for words, attributes in {
        "made no file 'never'": {"TransferOutput": "never"},
        "could not start": {"Cmd": "/nonesuch", "TransferExecutable": False},
        "htcgrid fetch": {"Out": "/proc/nonesuch/out"},
    }.items():
        status, ad = gahp.run("true", **attributes)
        assert status == HELD and words in ad
    job = gahp.submit("echo result", Out="purged")
    grid.cli("cat", "last", "--follow")
    grid.cli("purge", "--force", "last.1")
    status, ad = gahp.outcome(job)
    assert status == HELD and "it was purged" in ad
    job = gahp.submit("sleep 1000")
    grid.cli("cancel", "last")
    assert gahp.outcome(job) == (REMOVED, "[]")
    grid.cli("purge", "last")
    assert "no job" in gahp.outcome(job)[1] and gahp.ask("BLAH_JOB_CANCEL", job) == ["0", "NULL"]


def test_a_bad_job_is_refused_with_the_cause(grid, gahp):
    for words, ad in {
        "not of the form": "Cmd = 1",
        "never closed": gahp.ad("", Arguments="it's"),
        "nonesuch': No such file": gahp.ad("", TransferInput="nonesuch"),
        "URL of one file": gahp.ad("", TransferInput="osdf:///x"),
        "is a URL": gahp.ad("", TransferOutputRemaps="x=https://localhost/x"),
        "within the job's directory": gahp.ad("", TransferOutput="../x"),
        "no site": gahp.ad("", Queue="nonesuch"),
        "must be a number": gahp.ad("", RequestMemory="much"),
        "batch_extra_submit_args": gahp.ad("", BatchExtraSubmitArgs="--exclusive"),
    }.items():
        code, error, job = gahp.ask("BLAH_JOB_SUBMIT", ad)
        assert (code, job) == ("1", "NULL") and words in error
    assert grid.json("list")["jobs"] == []
    assert (
        gahp.run("echo mended", Out="out")[0] == COMPLETED and (grid.work / "out").read_text() == "mended\n"
    )
    assert "line 2" in Gahp(grid, "ulr = 1").ask("BLAH_PING", "htcgrid")[1]


def test_a_repeated_submit_runs_once_and_a_released_job_afresh(grid, gahp):
    first = gahp.submit(gated(grid))
    kill(gahp.process.pid)
    gahp = Gahp(grid)
    assert gahp.submit(gated(grid)) == first
    until(lambda: gahp.status(first)[0] == RUNNING)
    assert gahp.ask("BLAH_JOB_CANCEL", first) == ["0", "NULL"]
    second = gahp.submit(gated(grid), Out="out")
    gahp.ask("BLAH_JOB_CANCEL", first)
    assert gahp.submit(gated(grid), Out="out") == second != first
    grid.open_gate()
    assert Gahp(grid).outcome(second)[0] == COMPLETED
    assert (grid.work / "out").read_text() == "result\n" and len(grid.json("list")["jobs"]) == 2
    (grid.work / "out").write_text("edited")
    assert gahp.outcome(second)[0] == COMPLETED and (grid.work / "out").read_text() == "edited"


def test_it_rides_out_a_remote_gateway_that_goes_away(gram):
    grid = gram.grid
    (grid.base / "token").write_text(grid.text("token", "create"))
    gahp = Gahp(grid, f'url = "{gram.url}"\ntoken_file = "token"\nca_directory = "{gram.authorities}"')
    job = gahp.submit(gated(grid), Out="out")
    until(lambda: gahp.status(job)[0] == RUNNING)
    with stopped(grid.supervisor()):
        kill(grid.pid("server"))
        late, ping = gahp.begin("BLAH_JOB_SUBMIT", gahp.ad("true", "late")), gahp.begin(
            "BLAH_PING", "htcgrid"
        )
        assert gahp.status(job)[0] == RUNNING and gahp.result(ping)[0] == "1"
        grid.open_gate()
    assert [gahp.outcome(one)[0] for one in (job, gahp.result(late)[2])] == [COMPLETED] * 2
    assert (grid.work / "out").read_text() == "result\n" and (grid.work / "runs").read_text() == "ran\n"


@pytest.mark.parametrize("credential", ["proxy", "token_file"])
def test_a_remote_job_gets_the_proxy_and_its_renewal_and_fetches_urls(gram, credential):
    grid, user = gram.grid, gram.ca.issue("Ann")
    proxy = user.proxy().save(grid.work / "proxy")
    grid.write({"token_file": grid.text("token", "create"), "store/da ta": "fetched\n"})
    settings = f'url = "{gram.url}"\n{credential} = "work/{credential}"\nca_directory = "{gram.authorities}"'
    gahp = Gahp(grid, settings)
    script = (
        'end() { openssl x509 -noout -enddate -in "$X509_USER_PROXY"; }; first=$(end); cat "da ta"; '
        f'cp "$X509_USER_PROXY" {grid.work}/delegated; while [ "$(end)" = "$first" ]; do sleep 0.1; done'
    )
    url = f"file://{grid.work}/store/da%20ta"
    job = gahp.submit(script, Out="out", x509userproxy=str(proxy), TransferInput=url)
    until((grid.work / "delegated").exists)
    user.proxy(5 * HOUR).save(proxy)
    assert gahp.ask("BLAH_JOB_REFRESH_PROXY", job, str(proxy)) == ["0", "NULL"]
    assert gahp.outcome(job)[0] == COMPLETED and grid.read("out") == "fetched\n"
    assert not (grid.work / "da ta").exists()

    def public_key(file):
        return grid.call("openssl", "pkey", "-pubout", "-in", file).stdout

    assert public_key("delegated") != public_key(proxy)


def test_many_questions_make_few_requests(make_grid):
    grid = make_grid().up(1)
    grid.await_running(grid.submit("--", "sleep", 1000))
    gahp = Gahp(grid)
    jobs = [gahp.submit("true", f"job{index}") for index in range(100)]
    grid.sql("alter system set log_statement = 'all'")
    grid.sql("select pg_reload_conf()")
    gahp.process.stdin.write(
        "".join(f"BLAH_JOB_STATUS {1000 + index} {job}\r\n" for index, job in enumerate(jobs))
    )
    assert [gahp.hear() for _ in jobs] == ["S"] * 100
    assert {gahp.result(str(1000 + index))[2] for index in range(100)} == {IDLE}
    assert 0 < (grid.home / "log/postgres.log").read_text().count("execute read_jobs") < 10


def test_names_from_a_lying_gateway_write_nothing_that_the_job_did_not_name(grid, gahp):
    place, outside = grid.work / "place", grid.work / "outside"
    (place / "d").mkdir(parents=True)
    outside.mkdir()
    for link in ("d/link", "link"):
        (place / link).symlink_to(outside)
    (place / "d/file").symlink_to(outside / "file")
    lies = [
        "../outside/a",
        f"{outside}/b",
        "d/../../outside/c",
        "unasked",
        "link/e",
        ".bashrc",
        "d/file",
        "d/link/f",
    ]
    for attributes in ({"TransferOutput": "d"}, {}):
        script = f"mkdir d; for n in 1 2 3 4 5 6 7 8; do echo x > {'d/' if attributes else ''}$n; done"
        job = gahp.submit(script, Iwd=str(place), **attributes)
        grid.cli("wait", "last", env={"HOME": str(grid.base)}, cwd=grid.home)
        for part, name in enumerate(lies, 3):
            grid.sql(f"update output_file set name = '{name}' where output_number = {part}")
        status, ad = gahp.outcome(job)
        assert (status == HELD and "symbolic link" in ad) if attributes else status == COMPLETED
        assert os.listdir(outside) == [] and (place / "unasked").exists() == (not attributes)
    assert not (place / ".bashrc").exists()


def test_old_jobs_are_purged_and_another_gateways_are_left_alone(grid, gahp, make_grid):
    done, unseen = gahp.submit("true"), gahp.submit("true", "other")
    gahp.outcome(done)
    elsewhere = make_grid().up(1)
    elsewhere.cli("run", "--", "true")
    elsewhere.await_running(elsewhere.submit("--", "sleep", 1000))
    mistaken = Gahp(grid, f'home = "{elsewhere.home}"')
    assert mistaken.status(unseen)[0] == HELD
    mistaken.ask("BLAH_JOB_CANCEL", unseen)
    assert elsewhere.counts(2) == {"running": 1}
    os.utime(gahp.journal / f"{done}.done", (0, 0))
    Gahp(grid)
    until(lambda: [job["id"] for job in grid.json("list")["jobs"]] == [2])
