"""`htcgrid submit --file job.rsl`, and its parser beside Globus's."""

import ctypes
import random
import re

import pytest

from harness import SHARED, needs_shared
from pki import Authority

JOB = """(* It's a test *)
& (executable = /bin/sh)
  (arguments = -c "echo $A
echo $0" $(LOGNAME)x)
  (Environment = (A 'a b'))
"""


@pytest.fixture
def grid(make_grid):
    """globusrun parses nothing without a proxy."""
    grid = make_grid()
    proxy = Authority().install(grid.base / "certificates").issue("Ann").proxy().save(grid.base / "proxy")
    grid.env.update(X509_USER_PROXY=str(proxy), X509_CERT_DIR=str(grid.base / "certificates"))
    return grid


def read(grid, text, status=0):
    result = grid.cli("submit", "--dry-run", "--clean-env", "--file", "-", input=text.encode(), status=status)
    return result.stdout.decode() if result.returncode == 0 else result.stderr.decode()


def test_a_file_runs_however_it_was_saved(grid):
    saved = [
        JOB.encode(),
        JOB.replace("\n", "\r\n").encode("utf-8-sig"),
        JOB.replace("\n", "\r\n").strip().encode("utf-16"),
    ]
    outputs = set()
    for content in saved:
        (grid.work / "job").write_bytes(content)
        outputs.add(grid.text("run", "--file", "job"))
    assert len(outputs) == 1 and re.fullmatch(r"a b\n\w+x\n", outputs.pop())
    assert (
        grid.text("run", "--file", "-", input=b'&(executable=/bin/echo)(arguments="a\r\nb")\n') == "a\r\nb\n"
    )


def test_attributes_become_the_one_description(grid):
    (grid.work / "job.rsl").write_text(
        "+(&(resourceManagerContact=there)(executable=a)(count=4)"
        "(max_time=2)(max_memory=3)(project=p)(queue=q))"
        "(&(executable=b)(job_type=mpi)(count=8)(host_count=2)(node_mode=co)(job_name=n)(dry_run=yes))"
    )
    first, second = grid.json("submit", "--file", "job.rsl", "--priority", 2)["jobs"]
    assert (first["array"][0]["last"], first["project"], first["site"], first["priority"]) == (4, "p", "q", 2)
    assert (first["resources"]["time"], first["resources"]["memory"]) == (120, 3 << 20)
    assert second["command"] == ["mpiexec", "-n", "8", f"{grid.work}/b"] and second["name"] == "n"
    assert [second["resources"][name] for name in ("nodes", "cpus", "mode")] == [2, 4, "co"]


def test_a_mistake_has_its_place_and_its_code(grid):
    doubling = "".join(f"(V{n + 1} $(V{n})$(V{n}))" for n in range(40))
    for text, words in {
        "&(executable=a)\n (count=x)": (
            "count must be a whole number from 1, and not 'x', at line 2, column 3 (GRAM error 14)"
        ),
        "&(executable=a)\n(arguments=*.c)": (
            "'*', which is text only in quotes, at line 2, column 12 (GRAM error 48)"
        ),
        "&(executable=a)(arguments='b)": "never closed, at line 1, column 27",
        "&(executable=a)*(count=2)": "( or the end is expected",
        "(executable=a)": "& and then relations",
        "&(executable=a)(colour=red)": "no attribute 'colour', at line 1, column 17 (GRAM error 1)",
        "+(&(executable=a))(&(count=1))": "subjob 2: the job names no executable",
        "&(executable=a)(file_clean_up='')": "an empty path",
        "&(executable=a)(arguments=" + "(" * 1000: "deeper than the limit of 32",
        f"&(rsl_substitution=(V0 x){doubling})": "more than the limit of 4M",
        f"&(executable=a)(directory={'d' * 5000})": "longer than the limit of 4,095 bytes",
        f"&(executable=a)(file_clean_up={'a ' * 20_000})": "more files than the limit of 5,000",
        "&(executable=a)\0": "NUL",
    }.items():
        assert words in read(grid, text, status=2)
    assert not (grid.home / "database").exists()


def is_parsed(grid, text):
    return "cannot be parsed" not in read(grid, text, status=None)


def is_parsed_by_globus(grid, text):
    (grid.work / "probe").write_text(text)
    return grid.call("globusrun", "-p", "-f", "probe", status=None).returncode == 0


@needs_shared
def test_the_samples_get_the_verdict_of_globusrun(grid):
    samples = [path.read_text() for path in sorted((SHARED / "samples/rsl").glob("*.rsl"))]
    verdicts = [is_parsed(grid, text) for text in samples]
    assert verdicts == [is_parsed_by_globus(grid, text) for text in samples] and set(verdicts) == {
        True,
        False,
    }


def as_globus_reads_it(text):
    """Fully quoted, with every # written out."""
    library = ctypes.CDLL("libglobus_rsl.so.2")
    library.globus_rsl_parse.restype, library.globus_rsl_unparse.restype = ctypes.c_void_p, ctypes.c_char_p
    return library.globus_rsl_unparse(ctypes.c_void_p(library.globus_rsl_parse(text.encode()))).decode()


def test_generated_inputs_get_the_verdict_and_the_values_of_globus(grid):
    sound = [
        "a",
        "b+c",
        "é",
        "\\",
        " ",
        " ",
        "\n",
        "\t",
        '"x y"',
        "'it''s'",
        '""',
        "^/p//q/",
        "$(A)",
        "$( B )",
        "(* ) *)",
    ]
    doubtful = [*"#()$=<!*?~&|+'\"^", " # ", "(k=v)", ")(k", "(*", ">="]
    dice = random.Random(2119)
    verdicts = []
    for _ in range(400):
        value = "".join(
            dice.choice(doubtful if dice.random() < 0.15 else sound) for _ in range(dice.randint(1, 7))
        )
        # The relation at the end keeps Globus from taking a stray character for the end of the input.
        text = f"&(&(rsl_substitution=(A 1)(B 2))(executable=e)(arguments={value})(count=1))"
        verdicts.append(is_parsed(grid, text))
        assert verdicts[-1] == is_parsed_by_globus(grid, text), text
        if verdicts[-1] and (ours := read(grid, text[2:-1], status=None)).startswith("{"):
            assert ours == read(grid, as_globus_reads_it(text[2:-1])), text
    assert 100 < sum(verdicts) < 300
