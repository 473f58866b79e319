"""Each sentence of `htcgrid why`, in a situation of which it is true. A * in a sentence stands for any text.

Those about outages are in test_outages.py, the one about a restore in test_restores.py, the one about a
skipped clean-up in test_staging.py, and the one about a user who was shut out in test_site_mode.py.
"""

import contextlib
import socket
from fnmatch import fnmatchcase

from dag_cases import COMMON
from harness import GATED, kill, stopped, until
from schedulers import StandIn
from soap import shell, staging

WAITS = "is ready, and waits because"
RETRY = "'htcgrid retry *' runs failed tasks again"
# A service that a test holds up with a lock does not count as stopped within such a lease.
LONG_LEASE = 'lease = "10m"\n'


def expect(grid, sentences):
    """Waits until `why` ends with that sentence for each job or task."""
    for target, sentence in sentences.items():
        answers = []

        def is_said():
            answers.append(grid.json("why", target)["why"])
            return fnmatchcase(answers[-1], f"* {sentence}")

        with contextlib.suppress(AssertionError):
            until(is_said)
        assert fnmatchcase(answers[-1], f"* {sentence}"), answers[-1]


def start_dag(grid, text, *options):
    gated = {"gated": "#!/bin/sh\n" + GATED[2], "gated.sub": "executable = gated\nqueue $(n:1)\n"}
    # An earlier DAG may be starting these programs, which fails while they are open for writing.
    if not (grid.work / "gated").exists():
        grid.write({**COMMON, **gated})
    grid.write({"x.dag": text})
    return int(grid.text("dag", "x.dag", *options))


def couple(grid, *options, first="true", second="true", head=""):
    part = '[component.{0}]\nprogram = "sh"\narguments = ["-c", "{1}"]\nsite = "{0}"\n'
    grid.write({"job.toml": head + part.format("a", first) + part.format("b", second)})
    return int(grid.text("couple", "job.toml", *options))


def test_failures(grid):
    grid.write({"in": "", "broken": "#!/no/such/interpreter\n"})
    complains = ["--", "sh", "-c", "echo oops >&2; exit 3"]
    greedy = "import time; data = b'x' * 200_000_000; time.sleep(1000)"
    loud = grid.submit(*complains)
    expect(
        grid,
        {
            loud: f"failed: it exited with status 3. See 'htcgrid cat {loud}.1 --stderr'; {RETRY}.",
            grid.submit("--input", "in", *complains): (
                f"{RETRY}, with the input files as they were at submission."
            ),
            grid.submit("--retries", 1, "--stderr", "e", "--", "sh", "-c", "kill -SEGV $$"): (
                "failed after 2 attempts: it was killed by signal 11 (SIGSEGV). "
                f"See its standard error in 'e'; {RETRY}."
            ),
            grid.submit(
                "./broken"
            ): f"failed: it could not start: *. Fix the cause; {RETRY}. To correct its command, *.",
            grid.submit("--output", "x", "true"): (
                f"failed: it could not deliver its output: *x*. Fix the cause; {RETRY}."
            ),
            grid.submit("--time", "1s", "--key", "k", "sleep", 1000): (
                "failed: it ran past its time limit. It had 1s. "
                "'htcgrid retry * --time 2s' runs it again with more."
            ),
            grid.submit("--memory", "50M", "--", "python3", "-c", greedy): (
                "failed: it ran out of memory, with a peak of *M. It had 50M. "
                "'htcgrid retry * --memory *M' runs it again with more."
            ),
            grid.submit("true"): "is done.",
        },
    )
    assert grid.text("cat", f"{loud}.1", "--stderr", status=None) == "oops\n"
    grid.cli("purge", f"{loud}.1")
    silent = (
        "htcgrid has no error message from it: it printed none, or wrote it to a file of its own, "
        "or its output has been purged"
    )
    expect(grid, {loud: f"{silent}; {RETRY}."})


def test_a_task_that_loses_its_launchers(make_grid):
    grid = make_grid(settings="max_losses = 1").up(1)
    job = grid.submit("--", *GATED)
    expect(grid, {job: f"is running on *. 'htcgrid cat {job}.1 --follow' shows its output."})
    kill(grid.pid("launcher"))
    expect(grid, {job: "is running on *. Its last attempt lost its launcher on *: *. 'htcgrid cat *"})
    kill(grid.pid("launcher"))
    advice = "That happened too often, so check that the task does not crash or overload its node"
    expect(grid, {job: f"{advice}; {RETRY}."})


def test_a_launcher_that_is_out_of_contact(make_grid):
    grid = make_grid(settings='lease = "6s"\noffline_limit = "10m"').up(0)
    launcher = grid.launcher(grid.ticket(), "--slots", 2)
    running = grid.submit("--", *GATED)
    grid.await_running(running)
    silent = (
        "but its launcher on * is out of contact, and has been for *. The task runs again elsewhere only "
        "once it is known to have stopped there, which the offline_limit of 10m ensures."
    )
    with stopped(launcher.pid):
        unstarted = grid.submit("--", "true")
        expect(grid, {running: f"was running, {silent}", unstarted: f"was handed out, {silent}"})


def test_the_child_of_a_failed_job_is_sent_to_its_parent_and_that_advice_runs_it_once(grid):
    parent = grid.submit("--", "test", "-e", "mended")
    child = grid.submit("--after", parent, "--", "sh", "-c", "echo ran >> runs")
    held = grid.submit("--after", parent, "--hold", "true")
    blame = (
        f"because job {parent}, which it comes after, did not succeed. "
        f"See 'htcgrid why {parent}': if you retry that, this task is queued again too."
    )
    expect(grid, {child: f"was cancelled {blame}"})
    expect(grid, {held: f"is held, and 'htcgrid release {held}' would cancel it, {blame}"})
    grid.write({"mended": ""})
    grid.cli("retry", parent)
    grid.cli("wait", child)
    assert grid.read("runs") == "ran\n"


def test_a_parent_is_said_to_be_purged_only_when_it_is(grid):
    kept, purged = grid.submit("false"), grid.submit("false")
    grid.cli("wait", kept, purged, status=1)
    child = grid.submit("--after", kept, "--after", purged, "true")
    assert "purged" not in grid.text("why", child)
    grid.cli("purge", purged)
    sentence = (
        f"was cancelled because job {purged}, which it comes after, did not succeed and has been purged. "
        "To run it, submit it again without that --after."
    )
    expect(grid, {child: sentence})


def test_holding_and_cancelling(grid):
    held = grid.submit("--hold", "--key", "k", "true")
    later = grid.submit("--hold", "--after", held, "true")
    limited = grid.submit("--array", "1-3%1", "--max-failures", 1, "false")
    expect(
        grid,
        {
            held: f"is held. 'htcgrid release {held}' lets it run.",
            later: f"is held. 'htcgrid release {later}' lets it run once job {held} has finished.",
            grid.submit("--after", held, "true"): (
                f"is waiting for job {held} to finish. See 'htcgrid why {held}'."
            ),
            limited: f"has 1 failed, 2 cancelled. Task {limited}.1 failed: *",
            f"{limited}.3": (
                f"was cancelled because its job reached --max-failures. 'htcgrid retry {limited}' resumes it."
            ),
        },
    )
    grid.cli("cancel", later, held)
    expect(
        grid,
        {
            later: "was cancelled on request. 'htcgrid retry * --cancelled' runs it again.",
            held: "was cancelled on request. 'htcgrid retry * --cancelled' runs it again.",
        },
    )


def test_waiting_for_a_busy_node(make_grid):
    grid = make_grid(settings=LONG_LEASE + '[local]\nmemory = "1G"').up(2, env={"CUDA_VISIBLE_DEVICES": "0"})
    first = grid.submit("--array", "1-2%1", "--memory", "600M", "--gpus", 1, "--", *GATED)
    grid.await_running(first)
    with grid.locked("claim"):
        small = grid.submit("true")
        cause = (
            "its turn has not come. A launcher has room for it, but that room may be reserved for a task "
            "that is ahead of it and needs more"
        )
        expect(grid, {small: f"{WAITS} {cause}."})
    grid.cli("wait", small)
    busy = WAITS + " it needs {}, and other tasks are using the resources; it starts as they end{}."
    expect(
        grid,
        {
            f"{first}.2": f"{WAITS} its job may run only 1 task at a time.",
            grid.submit("--priority", 5, "--gpus", 1, "true"): busy.format("1 free GPU", ""),
            grid.submit("--priority", 5, "--memory", "600M", "true"): busy.format("600M of free memory", ""),
            grid.submit("--priority", 5, "--mode", "co", "true"): busy.format("an idle node", ""),
            grid.submit("--cpus", 2, "true"): (
                busy.format("2 free cores", ", after 3 jobs of higher priority")
            ),
        },
    )


def test_waiting_for_a_launcher(make_grid):
    grid = make_grid(settings=LONG_LEASE).up(0)
    job = grid.submit("--", *GATED)
    expect(grid, {job: f"{WAITS} no launcher is connected: get slots with 'htcgrid up --slots N'."})
    with grid.locked("partition"):
        up = grid.start("htcgrid", "up", "--slots", 1)
        expect(grid, {job: f"{WAITS} no launcher is connected: one is being started."})
    assert up.wait() == 0
    grid.gated_pid()
    grid.cli("down")
    grid.up(0)
    expect(grid, {job: "Its last attempt was interrupted when its launcher stopped."})


def test_launchers_that_do_not_suit(make_grid):
    grid = make_grid().up(0)
    needs = {
        "it needs 2 cores, and a node of site * has 1; lower --cpus": ["--cpus", 2],
        "it needs 1 GPU, and a node of site * has 0; lower --gpus": ["--gpus", 1],
        "it needs 100T of memory, and a node of site * has *; lower --memory": ["--memory", "100T"],
        "it needs 2h of time, and a partition of site * has * for a task; lower --time, *": ["--time", "2h"],
        "site 'local' offers no node; see 'htcgrid info'": ["--site", "local"],
    }
    jobs = {grid.submit("--project", "p", *options, "true"): cause for cause, options in needs.items()}
    jobs[grid.submit("true")] = "no partition takes tasks of this owner, project and node mode"
    slow = grid.submit("--project", "p", "--hold", "true")
    grid.sql(f"update job set runs = 1, run_us = 3600e6 where id = {slow}")
    ticket = grid.ticket("--project", "p", "--time", "1h")
    grid.sql("update partition set ends_at = now() + interval '10 minutes'")
    grid.launcher(ticket, "--slots", 1)
    grid.await_launchers(1)
    grid.cli("release", slow)
    jobs[slow] = "too little time is left for it, judging by the run times of its job's other tasks"
    expect(grid, {job: f"{WAITS} no running partition suits it: {cause}." for job, cause in jobs.items()})


def test_a_node_in_quarantine(make_grid):
    grid = make_grid().up(0)
    ticket = grid.ticket()
    launchers = [
        grid.launcher(ticket, "--slots", 1, "--lead", env={"NODE": name, "SLURMD_NODENAME": name})
        for name in ("bad", "good", "fine")
    ]
    grid.await_launchers(len(launchers))
    job = grid.submit("--array", "1-200", "--retries", 1, "--", "sh", "-c", "[ $NODE != bad ] && sleep 1000")
    cause = "the launcher on bad fails tasks that others do not, so it gets no tasks for another *"
    expect(grid, {f"{job}.200": f"it starts as they end. Also, {cause}."})
    grid.sql("update launcher set quarantined_until = now() + interval '1 hour'")
    expect(grid, {f"{job}.200": f"{WAITS} {cause.replace('on bad', 'on *')}."})


def test_workflows(make_grid):
    grid = make_grid(settings=LONG_LEASE).up(4)
    job = start_dag(
        grid,
        """JOB first gated.sub
        JOB second gated.sub
        CATEGORY first one
        CATEGORY second one
        MAXJOBS one 1
        PRIORITY first 9
        JOB next own.sub
        PARENT first CHILD next
        JOB deferred own.sub
        SCRIPT DEFER 4 1000 PRE deferred fail log 4
        FINAL last own.sub""",
    )
    expect(
        grid,
        {
            f"{job}.second": f"(second) {WAITS} its category may run only 1 task at a time.",
            f"{job}.next": f"is waiting for task {job}.1 (first) to finish. See 'htcgrid why {job}.1'.",
            f"{job}.deferred": "(deferred) is waiting to run its deferred script again.",
            f"{job}.last": "(last) is the final task, and waits for all others to end.",
        },
    )
    wide = start_dag(grid, 'JOB wide gated.sub\nVARS wide n="2"', "--hold")
    with grid.locked("job_spec"):
        grid.cli("release", wide)
        expect(grid, {wide: "is about to run as a job of its own."})
    expect(grid, {wide: "runs as job *. See 'htcgrid why *'."})
    grid.cli("cancel", grid.text("why", wide).split()[-1].rstrip("'."))
    advice = f"If that has failed its node, 'htcgrid retry {wide}' runs it again."
    expect(grid, {wide: f"failed: * was cancelled on request. {advice}"})
    grid.open_gate()
    grid.cli("retry", wide)
    grid.cli("wait", wide)


def test_workflows_that_end_badly(grid):
    failing = 'JOB bad fail.sub\nVARS bad status="1"\n'
    aborted = start_dag(grid, failing + "JOB slow gated.sub\nABORT-DAG-ON bad 1")
    rescued = start_dag(grid, failing + "FINAL last own.sub")
    grid.write({"inner.dag": "JOB inner {\nexecutable = /bin/false\nerror = e\n}"})
    nested = start_dag(grid, "SUBDAG EXTERNAL outer inner.dag")
    expect(
        grid,
        {
            f"{aborted}.slow": (
                "was cancelled because a node's result stopped the workflow. "
                f"'htcgrid retry {aborted}' resumes it."
            ),
            rescued: (
                "is done, because its final task or an abort rule has decided so, with 1 done, 1 failed."
            ),
            nested: (
                "(inner) failed: it exited with status 1 (its standard error is in */e). "
                f"Fix the cause; 'htcgrid retry {nested}' runs failed tasks again."
            ),
        },
    )


def test_the_steps_of_a_partition(make_grid):
    grid = make_grid(settings=LONG_LEASE).up(0)
    setup = f"until [ -e {grid.work}/set-up ]; do sleep 0.05; done"
    scheduler = StandIn(grid, capacity=0).add("--setup", setup, "--max-partitions", 1)
    scheduler.set(fault="submit-hangs")
    with grid.locked("partition"):
        job = grid.submit("--array", "1-5", "--", *GATED)
        cause = "a partition (a batch job to run tasks in) is about to be ordered for it"
        expect(grid, {job: f"{WAITS} {cause}."})
    partition = f"{WAITS} partition * of site 'batch'"
    expect(grid, {job: f"{partition} is being submitted."})
    scheduler.set(fault="")
    expect(grid, {job: f"{partition} is queued as batch job 1 (the scheduler says: Priority)."})
    scheduler.set(capacity=1)
    expect(grid, {job: f"{partition} has started as batch job 1, and no launcher has connected yet."})
    grid.write({"set-up": ""})
    expect(grid, {job: "it starts as they end. Also, site 'batch' has reached its limit of 1 partition."})
    scheduler.add("--max-partitions", 2, "--max-per-user", 1)
    expect(grid, {job: "Also, site 'batch' has reached its limit of 1 partition for one user."})
    scheduler.set(fault="list-fails")
    cause = "the scheduler of site 'batch' cannot be asked about its jobs (*Unable to contact*)"
    expect(grid, {job: f"Also, {cause}; *"})
    scheduler.set(fault="")

    named = grid.submit("--site", "batch", "--project", "other", "true")
    grid.cli("site", "remove", "batch")
    expect(
        grid,
        {
            job: f"{WAITS} the partition that suits it is ending, and takes no more tasks: get slots with *",
            named: f"{WAITS} site 'batch' has been removed: add it again, or cancel the job.",
        },
    )


def test_sites_that_cannot_help(make_grid):
    grid = make_grid().up(1)
    scheduler = StandIn(grid).add()
    scheduler.set(fault="limit")
    refused = grid.submit("--site", "batch", "true")
    wide = grid.submit("--hold", "--nodes", 2, "true")
    cause = "partitions of site 'batch' fail to start (*QOSMaxSubmit*), and one is tried again in *"
    expect(grid, {refused: f"{WAITS} {cause}, or after 'htcgrid site test batch'."})
    scheduler.add("--max-nodes", 1)
    grid.cli("release", wide)
    cause = "no site can run it: it needs 2 nodes, and site 'batch' gives a task 1"
    expect(grid, {wide: f"{WAITS} {cause}; lower --nodes."})
    grid.cli("site", "remove", "batch")
    cause = "it needs an allocation of its own, and there is no batch site"
    expect(grid, {wide: f"{WAITS} {cause}: see 'htcgrid site add'."})


def test_a_site_whose_scheduler_cannot_be_asked(make_grid):
    grid = make_grid(settings='[site.none]\nscheduler = "slurm"\nenv = ["PATH=/nowhere"]').up(0)
    expect(grid, {grid.submit("true"): f"{WAITS} site 'none' cannot be used (*)."})


def test_forecasts(make_grid):
    grid = make_grid().up(0)
    sites = [StandIn(grid, name=name, capacity=0).add() for name in "ab"]
    job = grid.submit("--race", "true")
    forecast = "at site '?', * in the queue"
    expect(grid, {job: f"It is queued at all its sites at once (--race). Predicted: {forecast}; {forecast}."})
    sites[1].set(fault="list-fails")
    expect(grid, {job: "Predicted: at site 'a', * in the queue; site 'b' is set aside."})
    sites[1].set(fault="")


def test_coupled_jobs(make_grid):
    grid = make_grid(settings=LONG_LEASE).up(0)
    sites = [StandIn(grid, name=name, capacity=0).add() for name in "ab"]
    waits = "is to start with all that is coupled to it, and waits because"
    late = couple(grid, "--begin", "2099-01-01T00:00:00Z")
    expect(grid, {late: f"{waits} its begin time is * away."})
    grid.cli("cancel", late)

    with grid.locked("partition"):
        job = couple(grid, first="echo oops >&2; exit 9", second="sleep 1000")
        expect(grid, {job: f"{waits} 'a' has no allocation: one is about to be ordered."})
    expect(grid, {job: f"{waits} 'a' has no allocation: partition * of site 'a' is queued as batch job *."})
    grid.cli("hold", f"{job}.a")
    expect(grid, {f"{job}.b": f"{waits} 'a' is held."})
    grid.cli("release", f"{job}.a")
    with grid.locked("gang"):
        for site in sites:
            site.set(capacity=1)
        expect(grid, {job: f"{waits} all its allocations are running, and it is about to start."})
    expect(
        grid,
        {
            f"{job}.a": "failed: it exited with status 9. See *; then submit the job again.",
            f"{job}.b": (
                "was stopped with all that is coupled to it, because 'a' failed. Submit it again to run it."
            ),
        },
    )


def test_a_joint_start_that_waits_for_staging(make_gram):
    gram = make_gram(0)
    grid = gram.grid
    StandIn(grid).add()
    with socket.create_server(("127.0.0.1", 0)) as silent_server:
        source = f"http://127.0.0.1:{silent_server.getsockname()[1]}/in"
        stage_in = staging("fileStageIn", (source, f"file://{gram.work}/here"))
        subjobs = f"<job>{shell('true')}{stage_in}</job><job>{shell('true')}</job>"
        gram.create(f"<extensions><jointStart/></extensions>{subjobs}", root="multiJob")
        expect(grid, {"last": "and waits because 'subjob1' is not ready."})
