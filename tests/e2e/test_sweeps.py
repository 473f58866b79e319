"""Parameters, tables and placeholders, and the table of results."""

import csv
import io
import json
import random
import time

import pandas
import pytest

import htcgrid
from harness import until
from htcgrid._values import Table, Values

FORMS = ["", ".", "/", "/.", "//"]
PATHS = [
    "a.txt",
    "d/a.tar.gz",
    "/r/s.t/u",
    ".hidden",
    "d/.h.x",
    "d/",
    "d//e.f",
    "/",
    "/a",
    "a.",
    "../x.y",
    "a b/c d.e",
]
PATHS += ["it's.txt", '$(id)/"q".sh', "é/ü.ß", "*.c", "a.b/", "-n"]


@pytest.fixture
def grid(make_grid):
    return make_grid().up(2)


@pytest.fixture
def client(grid, monkeypatch):
    monkeypatch.setenv("HTCGRID_HOME", str(grid.home))
    monkeypatch.chdir(grid.work)
    return htcgrid.Client()


def parallel(grid, *arguments):
    return grid.call("parallel", "--will-cite", "--keep-order", *arguments).stdout


def printed(grid, *arguments):
    job = grid.submit(*arguments)
    grid.cli("wait", job)
    return grid.cli("cat", job).stdout


def test_placeholders_give_what_gnu_parallel_gives(grid):
    grid.write({"paths": "\n".join(PATHS)})
    words = ["printf", r"[%s]\n", *(f"x{{{form}}}y" for form in FORMS), "{#}", "{a,b}"]
    expected = parallel(grid, "--quote", *words, "::::", "paths")
    assert printed(grid, "--each-line", "paths", "--", *words) == expected
    assert printed(grid, "--param", "p=@paths", "--", *words) == expected
    in_python = zip(*(Values([path.encode() for path in PATHS]).fill(word.encode()) for word in words[2:-1]))
    assert b"".join(b"[%s]\n" % word for task in in_python for word in (*task, b"{a,b}")) == expected


@pytest.mark.parametrize("seed", range(3))
def test_products_give_what_gnu_parallel_gives(grid, seed):
    dice = random.Random(seed)
    factors = {name: dice.sample(PATHS, dice.randint(1, 3)) for name in ("size", "file", "k")}
    words = [f"{{{dice.choice(list(factors))}{dice.choice(FORMS)}}}:{{#}}" for _ in range(6)]
    words = ["printf", r"[%s]\n", *words, "{size}", "{file}", "{k}", "{}"]
    grid.write({name: "\n".join(values) for name, values in factors.items()})
    lists = [word for name, values in factors.items() for word in (":::", name, *values)]
    expected = parallel(grid, "--quote", "--header", ":", *words, *lists)
    assert printed(grid, *(f"--param={name}=@{name}" for name in factors), "--", *words) == expected
    tables = [
        Table([name.encode()], [[value.encode()] for value in values]) for name, values in factors.items()
    ]
    assert all(b"[%s]\n" % word in expected for word in Values(tables=tables).fill(words[2].encode()))


SHEET = [["sample", "reads", "dose"], ["007", "a, b.fq", "1.50"], ["é", 'say "x"', "1e3"]]


def saved(delimiter=",", ending="\n", rows=SHEET, **options):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, lineterminator=ending, **options).writerows(rows)
    return text.getvalue()


def test_a_table_works_as_spreadsheets_save_it(grid):
    forms = [
        saved(),
        "\ufeff" + saved(";", "\r\n"),
        saved("\t", "\r"),
        saved(quoting=csv.QUOTE_ALL),
        saved("\t", "\r\n").encode("utf-16"),
        "sep=;\n" + saved(";"),
        saved(
            rows=[
                ["Run of May", "", ""],
                [],
                ["Sample", "READS", "Dose"],
                SHEET[1],
                ["", "", ""],
                SHEET[2],
                [],
            ]
        ),
    ]
    for text in forms:
        grid.write({"sheet.csv": text})
        shown = printed(grid, "--table", "sheet.csv", "--", "printf", "%s|", "{sample}", "{reads}", "{dose}")
        assert shown.decode() == '007|a, b.fq|1.50|é|say "x"|1e3|', text


@pytest.mark.parametrize(
    "text, cause",
    [
        ("sample,reads\n", "no rows"),
        ("sample,reads\na,b,c\n", "line 2"),
        ('sample,reads\na,"b\n', "quot"),
        ("sample,sample\na,b\n", "two columns are named"),
        ("name,reads\na,b\n", "name"),
        ("sample\nMüller\n".encode("cp1252"), "CSV UTF-8"),
        (b"PK\3\4\0\0", "CSV"),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(make_grid, text, cause):
    grid = make_grid()
    grid.write({"sheet.csv": text})
    assert cause in grid.refusal("submit", "--table", "sheet.csv", "--", "echo", "{sample}")


def test_a_product_is_stored_as_its_factors_up_to_the_limit(grid):
    grid.write({"thousand": "\n".join(map(str, range(1000))), "ten": "\n".join("abcdefghij")})
    words = ["--param=a=@thousand", "--param=b=@thousand", "--hold", "--", "echo", "{a}", "{b}", "{c}"]
    assert "1,000,000,000" in grid.refusal("submit", "--param=c=@thousand", *words)
    size = "select pg_database_size(current_database())"
    before = int(grid.sql(size))
    job = grid.submit("--param=c=@ten", *words)
    assert grid.counts(job) == {"held": 10**7} and int(grid.sql(size)) - before < 2**21
    grid.cli("release", f"{job}.9001235")
    until(lambda: grid.counts(job).get("done"))
    assert grid.text("cat", f"{job}.9001235") == "1 234 j\n"


def test_placeholders_fill_paths_variables_and_resources(grid):
    grid.write({"sheet.csv": "name,cores,memory\nsmall,1,100M\nlarge,2,200M\n"})
    options = [
        "--table=sheet.csv",
        "--param=seed=1,2",
        "--cpus={cores}",
        "--memory={memory}",
        "--env=SEED={seed}",
    ]
    options += [
        "--stdout=out/{name}/deep/{seed}.txt",
        "--shell",
        'echo "{name}" $SEED $HTCGRID_CPUS ${name-none}',
    ]
    assert grid.text("submit", "--dry-run", *options).count("out/large/deep/2.txt") == 1
    job = grid.submit(*options)
    grid.cli("wait", job)
    assert grid.read("out/large/deep/2.txt") == "large 2 2 none\n"
    assert grid.read("out/small/deep/1.txt") == "small 1 1 none\n"
    assert "2 cores, 200M" in grid.text("status", f"{job}.4")


def test_a_value_is_never_code_and_replace_leaves_braces_alone(grid):
    grid.write({"values": "$(touch made)\n'; touch made; '\n"})
    shown = printed(grid, "--param=v=@values", "--shell", """echo {v} "{v}" '{v}' | wc -l""")
    assert shown == b"1\n1\n" and not (grid.work / "made").exists()
    assert (
        printed(grid, "--array=1-2", "--replace=@@", "--", "echo", "{}", "{#}", "@@")
        == b"{} {#} 1\n{} {#} 2\n"
    )


def test_tasks_that_would_write_the_same_file_are_refused(grid):
    grid.write({"files": "a/x.txt\nb/x.txt\n"})
    for options in (["--stdout={/.}.out", "--", "cat", "{}"], ["--shell", "cat {} > {/.}.out"]):
        assert "would both write 'x.out'" in grid.refusal("submit", "--each-line=files", *options)
    assert grid.json("list")["jobs"] == []


def test_each_task_waits_only_for_its_own_in_the_other_job(grid):
    first = grid.submit("--param=s=a,b,c", "--shell", "test {s} != b && touch {s}")
    second = grid.submit("--param=s=a,b,c", "--after-each", first, "--", "ls", "{s}")
    grid.cli("wait", second, status=1)
    assert [task["state"] for task in grid.tasks(second)] == ["done", "cancelled", "done"]
    assert "same order" in grid.refusal("submit", "--param=s=c,b,a", "--after-each", first, "--", "ls", "{s}")


@pytest.mark.parametrize("option, row", [("--each-line", "%s\n"), ("--tasks", '{"name": "%s"}\n')])
def test_lines_or_names_in_another_order_cannot_be_paired(grid, option, row):
    grid.write({"ab": row % "a" + row % "b", "ba": row % "b" + row % "a", "bc": row % "b" + row % "c"})
    first = grid.submit(option, "ab", "--", "true")
    assert "same order" in grid.refusal("submit", option, "ba", "--after-each", first, "--", "true")
    for rows in ("ab", "bc"):
        grid.cli("run", option, rows, "--after-each", first, "--", "true")


def test_habits_from_other_tools_get_a_warning(make_grid):
    grid = make_grid()
    for words, warning in {
        "--param=n=1..9 echo {n}": "is one value",
        "--param=n=1,2 echo {n} {probe}": "{probe} is no parameter",
        "--param=n=1,2 echo {n:.2f}": "{n:.2f} is no parameter",
        "echo ::: a b": "use --param",
    }.items():
        assert warning in grid.cli("submit", "--dry-run", *words.split()).stderr.decode()
    assert grid.cli("submit", "--dry-run", "--param=n=-1", "echo", "{n}", "{a,b}").stderr == b""
    assert "use --shell" in grid.refusal("submit", "--array=1-2", "wc -l {} > {}.n")


def test_added_tasks_get_no_variable_for_a_parameter_that_they_lack(grid):
    job = grid.submit("--open", "--param=x=1", "--env=V={x}", "--shell", "echo ${V-unset}")
    grid.cli("submit", "--into", job, "--param=x=2", "--shell", "echo ${V-unset}")
    grid.cli("submit", "--into", job, "--param=z=3", "--shell", "echo ${V-unset} {z}")
    grid.cli("close", job)
    grid.cli("wait", job)
    assert grid.text("cat", job) == "1\n2\nunset 3\n"


def test_results_are_read_by_pandas_and_hold_no_formula(grid):
    values = ["=1+1", "-3", "@SUM(A1)", "+cmd", "-x", 'a "b"; c']
    grid.write({"values": "\n".join(values)})
    job = grid.submit("--param=state=@values", "--shell", 'printf "%s\\nmore\\n" {state}; test {#} != 2')
    grid.cli("wait", job, status=1)
    frame = pandas.read_csv(io.StringIO(grid.text("results", job, "--format=csv", "--output")))
    assert list(frame["exit_code"]) == [0, 1, 0, 0, 0, 0] and frame["peak_memory"].min() > 0
    assert list(frame.iloc[:, 1]) == ["'=1+1", "-3", "'@SUM(A1)", "'+cmd", "'-x", values[-1]]
    assert frame["output"][0] == "'=1+1\nmore" and list(frame["state"])[:2] == ["done", "failed"]
    rows = [json.loads(line) for line in grid.text("results", job, "--format=jsonl").splitlines()]
    assert [list(row.values())[1] for row in rows] == values


def test_commands_take_ranges_and_filters(grid):
    for name in ("align-1", "align-2", "merge"):
        grid.submit("--name", name, "--hold", "--array=1-10", "--", "true")

    def listed(*options):
        return [job["id"] for job in grid.json("list", *options)["jobs"]]

    grid.cli("cancel", "3.2-4")
    assert grid.counts(3) == {"held": 7, "cancelled": 3}
    grid.cli("cancel", "--name", "align*")
    assert sorted(listed("--state=cancelled")) == [1, 2] and listed("--name=m*") == [3]
    assert (
        len(listed("--since=1h")) == 3 and listed("--until", time.strftime("%Y-%m-%d", time.gmtime(0))) == []
    )
    grid.cli("cancel", "--all")
    grid.cli("purge", "1-2")
    assert listed() == [3] and listed("--unfinished") == []
    assert "Did you mean 'results'?" in grid.refusal("reslts", 3)
    assert "Did you mean '--table'?" in grid.refusal("submit", "--tabel", "x", "--", "true")
    assert grid.json("info")["disk"]["database"] > 0


def test_cat_follows_a_file_of_standard_output(grid):
    job = grid.submit("--stdout=log", "--shell", "echo one; until [ -e go ]; do sleep 0.05; done; echo two")
    with (grid.work / "seen").open("wb") as seen:
        follower = grid.start("htcgrid", "cat", "--follow", job, stdout=seen)
    until(lambda: grid.read("seen") == "one\n")
    grid.open_gate()
    until(lambda: follower.poll() == 0)
    assert grid.read("seen") == "one\ntwo\n"


def test_python_sweeps_and_mends_as_the_command_line_does(grid, client):
    frame = pandas.DataFrame({"name": ["a", "b"], "cores": [1, 2]})
    seeds = pandas.Series([7, 8]).to_numpy()
    job = client.sweep(
        "ecoh {name}{seed}",
        {"seed": seeds},
        table=frame.to_dict("records"),
        shell=True,
        cpus="{cores}",
        memory="100M..1G",
        time="1h30m",
        retries=seeds[0] - 7,
    )
    job.wait(check=False)
    assert job.update(command="echo {name}{seed} $HTCGRID_CPUS", shell=True) == 4
    assert job.retry(memory="0.5G") == 4
    assert [output.text for output in job.output()] == ["a7 1\n", "a8 1\n", "b7 2\n", "b8 2\n"]
    assert job.task(3).parameters == {"name": "b", "cores": "2", "seed": "7"}
    assert "2 cores, 512M, 1h30m" in grid.text("status", f"{job.id}.3")
    assert [output.text for output in client.map(["echo", "{/.}"], ["d/a.txt"]).output()] == ["a\n"]
    with pytest.raises(htcgrid.Error, match="'4' is not a size"):
        client.submit(["true"], memory="4")


def test_python_reads_a_table_that_was_saved_with_a_byte_order_mark(client):
    job = client.sweep(["echo", "{s}", "{n}"], table=csv.DictReader(["\ufeffs,n", "x,1"]))
    assert [output.text for output in job.output()] == ["x 1\n"]


def test_a_command_is_not_taken_for_a_batch_script_because_of_its_text(grid):
    job = grid.submit("--hold", "--", "echo", "htcgrid_script=1")
    assert "echo htcgrid_script=1" in grid.text("status", job)


def test_an_addition_with_a_key_is_refused_once_its_script_has_changed(grid, client):
    job = client.open_job(shell=True)
    by_command = ("submit", "--into", job.id, "--key", "a", "--", "sh", "s.sh")
    grid.write({"s.sh": "echo 1"})
    assert grid.text(*by_command) == grid.text(*by_command)
    assert job.add([{"command": "sh s.sh"}], key="b") == job.add([{"command": "sh s.sh"}], key="b")
    grid.write({"s.sh": "echo 2"})
    assert "'s.sh' has changed since" in grid.refusal(*by_command)
    with pytest.raises(htcgrid.Error, match="'s.sh' has changed since"):
        job.add([{"command": "sh s.sh"}], key="b")


def test_a_script_that_is_edited_right_after_its_task_is_not_resumed(grid):
    grid.cli("run", "--", "true")
    for version in range(20):
        grid.write({"s.sh": f"echo {version}"})
        assert grid.text("run", "--array", "1-1", "--resume", "last", "--", "sh", "s.sh") == f"{version}\n"
