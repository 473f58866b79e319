"""No dump of the database shows a task's environment, and no task runs without its own."""

import gram5
from dumps import tables_showing
from harness import until
from schedulers import StandIn
from soap import shell, text

SECRET = "correct-horse-battery-staple"
INHERITED = {"TOKEN": SECRET}
# It prints nothing, since output is stored as it is.
CHECK = '#!/bin/sh\n[ "$TOKEN" = "$(cat {0}/expected)" ] && echo "$1" >> {0}/checked\n'
OWN = f'executable = check\narguments = $(JOB)\nenvironment = "TOKEN={SECRET}"\n'
DAGS = {
    "one.sub": OWN + "queue\n",
    "two.sub": OWN + "queue 2\n",
    "getenv.sub": "executable = check\narguments = getenv $ENV(TOKEN)\ngetenv = TOKEN\nqueue 2\n",
    "vars.sub": 'executable = check\narguments = vars\nenvironment = "TOKEN=$(value)"\nqueue\n',
    "all.sub": "executable = check\narguments = set\ngetenv = true\nqueue\n",
    "inner.dag": f"ENV SET TOKEN={SECRET}\nJOB set all.sub\n",
    "outer.dag": f"""JOB node one.sub
        JOB several two.sub
        JOB getenv getenv.sub
        JOB vars vars.sub
        VARS vars value="{SECRET}"
        SUBDAG EXTERNAL inner inner.dag
        SCRIPT PRE node check pre\n""",
}


def prepare(grid):
    grid.write({"expected": SECRET, "check": CHECK.format(grid.work), "lines": "line\n", **DAGS})
    return grid.work / "check"


def test_a_dump_shows_no_variable_of_any_kind_of_job(gram):
    grid, check = gram.grid, prepare(gram.grid)
    script = "#!/bin/sh\n#SBATCH -o /dev/null\n./check script\n"
    grid.write({"commands": "./check commands\n", "script": script})
    for arguments in (
        ["run", "--", check, "inherited"],
        ["run", "--each-line", "lines", "--", check],
        ["run", "--commands", "commands"],
        ["run", "--file", "script"],
        ["run", "--file", "one.sub"],
        ["farm", "-i", "lines", "-o", "farmed", "--", check, "farm"],
    ):
        grid.cli(*arguments, env=INHERITED)
    grid.cli("run", "--key", "k", "--env", f"TOKEN={SECRET}", "--", check, "given")
    grid.cli("wait", int(grid.text("dag", "outer.dag", env=INHERITED)))

    variable = f"<environment><name>TOKEN</name><value>{SECRET}</value></environment>"
    single = gram.create(shell("./check ws") + variable)
    multi = gram.create(f"{variable}<job>{shell('./check subjob')}</job>", root="multiJob")
    assert (single.ending(), multi.ending()) == ("Done", "Done")
    assert text(single.query("/*"), "*/desc:serviceLevelAgreement//desc:value") == SECRET
    client = gram5.Client(gram)
    contact = client.submit(f"&(executable={check})(arguments=gram5)(environment=(TOKEN {SECRET}))")
    until(lambda: client.ask(contact, "status")[0] == gram5.DONE)

    kinds = "inherited line commands script farm given node pre several getenv vars set ws subjob gram5"
    assert set(grid.read("checked").split()) >= set(kinds.split())
    assert tables_showing(grid, SECRET) == set()
    grid.cli("run", "--", "printenv", "TOKEN", env=INHERITED)
    assert tables_showing(grid, SECRET) == {"output_chunk"}


def test_a_dump_shows_no_variable_of_a_job_with_allocations_of_its_own(make_grid):
    grid = make_grid().up(1)
    StandIn(grid).add()
    check = prepare(grid)
    component = f'[component.air]\nenv = ["TOKEN={SECRET}"]\n'
    model = 'goal = 1\ngrace = "20s"\nchange = "1s"\n[site.batch]\nprocessors = 1\n'
    habits = 'program = "./step"\nscaling = { 1 = "1s" }\nrestart = ["count"]\nprogress = "count"\n'
    engine = f"head = '{check} cluster; sleep 1000'\nready = 'grep cluster {grid.work}/checked'\n"
    grid.write(
        {
            "coupled.toml": component + f'program = "{check}"\narguments = ["coupled"]\nsite = "batch"\n',
            "step": f"#!/bin/sh\n{check} campaign && echo 1 > count\n",
            "model.toml": model + component + habits,
            "engine.toml": engine,
        }
    )
    grid.cli("wait", int(grid.text("couple", "coupled.toml")), int(grid.text("campaign", "model.toml")))
    cluster = int(grid.text("cluster", "start", "engine.toml", "--time", "5m", env=INHERITED))
    grid.cli("cluster", "stop", cluster)
    assert set(grid.read("checked").split()) == {"coupled", "campaign", "cluster"}
    assert tables_showing(grid, SECRET) == set()


def test_without_its_secret_a_database_fails_its_tasks_until_the_secret_is_back(grid):
    prepare(grid)
    plain = grid.submit("--hold", "--", "sh", "-c", "touch ran; ./check plain", env=INHERITED)
    dag = int(grid.text("dag", "--hold", "outer.dag", env=INHERITED))
    secret = grid.home / "run/sealing-secret"
    grid.cli("down")
    secret.rename(grid.work / "kept")
    grid.up(2).cli("release", plain, dag)
    for job in (plain, dag):
        until(lambda: grid.json("status", job)["ended"])
        assert {reason for task in grid.reasons(job) for reason in task} == {"could_not_start"}
        assert "was sealed with another secret; restore the file sealing-secret" in grid.text("why", job)
    assert not (grid.work / "ran").exists() and not (grid.work / "checked").exists()
    assert grid.text("run", "--", "printenv", "NEW", env={"NEW": "works"}) == "works\n"

    grid.cli("down")
    (grid.work / "kept").rename(secret)
    grid.up(2).cli("retry", plain, dag)
    grid.cli("wait", plain, dag)
    assert {"plain", "node", "several", "set"} <= set(grid.read("checked").split())
