"""Commands for a shell, in which a line stays text."""

import pytest

import htcgrid

LINES = ["report v2", "a; touch ran", "$(touch ran) `touch ran`", 'it\'s "so" \\']
LINES += ["*", " -n ", "{}", "x[$(touch ran)]"]

# Each prints the line between brackets.
SCRIPTS = [
    "printf '[%s]' {}",
    'printf %s "[{}]"',
    "printf %s '[{}]'",
    "printf '[%s]' \"$(printf %s {})\"",
    'printf \'[%s]\' "`printf %s \\"{}\\"`"',
    "f={}; printf '[%s]' \"$f\"  # it's {}",
    "show() { printf '[%s]' {}; }; set -- other; show more",
    "case {} in none) ;; *) printf %s \\[{}\\];; esac",
    "tr -d '\\n' <<END\n[{}]\nEND",
    "tr -d '\\n' <<'END'\n[{}]\nEND",
]


@pytest.fixture
def lines(grid):
    grid.write({"lines": "\n".join(LINES)})
    yield ["--each-line", "lines"]
    assert not (grid.work / "ran").exists()


def test_a_line_stays_text_inside_or_outside_any_quotes(grid, lines):
    wanted = "".join(f"[{line}]" for line in LINES)
    for script in [*SCRIPTS, "printf %s $'[{}]'", "printf '[%s]'"]:
        assert grid.text("run", *lines, "--shell", script) == wanted, script
    for script in SCRIPTS:
        assert grid.text("run", *lines, "--", "sh", "-c", script) == wanted, script
    wrapped = ["timeout", 999, "bash", "-o", "pipefail", "-ec", 'printf %s "$0$1{}$2"', "", "[", "]"]
    assert grid.text("run", *lines, "--", *wrapped) == wanted


def test_a_line_that_would_run_as_code_is_refused_and_a_number_is_not(grid, lines):
    for script in (
        "eval echo {}",
        "echo $(( {} + 1 ))",
        "[[ {} -gt 1 ]]",
        "a[{}]=1",
        "sh -c 'echo {}'",
        "bash <<END\necho {}\nEND",
        "awk 'BEGIN { print \"{}\" }'",
    ):
        assert "would be run as code" in grid.refusal("submit", *lines, "--shell", script), script
    for command in (["python3", "-c", "'{}'"], ["perl", "-le", "print '{}'"], ["xargs", "sh", "-c", "{}"]):
        assert "would be run as code" in grid.refusal("submit", *lines, "--", *command), command
    assert "use --commands" in grid.refusal("submit", *lines, "--", "sh", "-c")
    assert "write {} where it belongs" in grid.refusal("submit", *lines, "--shell", "for a in b; do :; done")
    assert "takes no program" in grid.refusal("submit", "--shell", "echo", "a")
    assert grid.text("run", "--array", "1-2", "--shell", "echo $(( {} + 1 ))") == "2\n3\n"
    doubled = ["awk", "BEGIN { print {} * 2 }"]
    assert grid.text("run", "--each-line", "-", "--", *doubled, input=b"0.25\n-3\n") == "0.5\n-6\n"


def test_a_number_may_have_an_exponent(grid):
    run = ["run", "--each-line", "-", "--", "awk", "BEGIN { print {} * 2 }"]
    assert grid.text(*run, input=b"1e-3\n-2.5E+2\n3e1\n") == "0.002\n-500\n60\n"
    for line in (b"e3", b"-e3", b"1e", b"1e-", b"1e3e3", b"1e3.5", b"1e+-3", b"1exit"):
        assert "would be run as code" in grid.refusal(*run, input=line), line


def test_a_refusal_gives_advice_that_fits_and_is_accepted(grid, lines):
    for script, advice in {
        "bash -c 'cat n/{}'": """bash -c 'cat "$1"' bash {}""",
        "python3 -c 'print({})'": "python3 -c 'import sys; print(sys.argv[1])' {}",
        "awk '/{}/'": """f={} awk '$1 == ENVIRON["f"]'""",
        "echo ${f:-{}}": 'f={}; echo "${f%.txt}"',
        "echo $(( {} + 1 ))": "expr {} + 1",
        "[[ {} -gt 1 ]]": "[ {} -gt 1 ]",
    }.items():
        assert grid.refusal("submit", *lines, "--shell", script).endswith(f"as in: {advice}\n"), script
        grid.cli("submit", "--dry-run", *lines, "--shell", advice)
    assert "Keep the line out of 'eval'" in grid.refusal("submit", *lines, "--shell", "eval {}")


def test_a_pipeline_has_the_status_of_its_last_command_unless_pipefail_is_set(grid):
    grid.cli("run", "--shell", "false | cat")
    grid.cli("run", "--shell", "set -o pipefail; false | cat", status=1)


def test_every_client_has_bash(grid, monkeypatch):
    assert grid.text("run", "--shell", "echo {} {1..3}") == "{} 1 2 3\n"
    grid.cli("run", "--commands", "-", input=b"{ sleep 0.3; echo out; echo err >&2; } &> log")
    assert grid.read("log") == "out\nerr\n"

    grid.write({"report": "mine", "report v2.tmp": "", "in": "a\nb\n"})
    body = {"shell": 'rm -f "{}.tmp"', "lines": ["report v2"], "directory": str(grid.work)}
    assert grid.json("wait", grid.api("POST", "/v1/jobs", body)[1]["id"])["jobs"][0]["name"] == "rm"
    assert [path.name for path in grid.work.glob("report*")] == ["report"]

    for script in ("tr a-z A-Z", "tr a-z A-Z < '{}' | cat"):
        grid.cli("farm", "-i", "in", "-o", "out", "--records", 1, "--shell", script)
        assert grid.read("out") == "A\nB\n"

    monkeypatch.setenv("HTCGRID_HOME", str(grid.home))
    job = htcgrid.Client().map("echo '<{}>' | cat", ["a  b; c"], shell=True)
    assert [output.text for output in job.output()] == ["<a  b; c>\n"]


def test_a_batch_script_gets_exported_functions_and_needs_its_files(grid):
    grid.write({"job.sh": '#!/bin/bash\n#SBATCH --time=9\nmodule load tool/2\necho "version $VERSION"\n'})
    module = {"BASH_FUNC_module%%": "() { export VERSION=${2#*/}; }"}
    assert grid.text("run", "--file", "job.sh", env=module) == "version 2\n"
    for directive in ("--output=job.sh/out", "--input=absent"):
        grid.write({"job.sh": f"#!/bin/bash\n#SBATCH {directive}\ntouch ran\n"})
        grid.cli("run", "--file", "job.sh", status=1)
    assert not (grid.work / "ran").exists()
