"""What `cmake --install` puts beside the programs: the library, man pages, settings and completion."""

import os
import pty
import re
import select
import subprocess

import pytest

from harness import BUILD, PATIENCE, ROOT, SANITIZER

SETTINGS = (ROOT / "scripts/packaging/htcgrid.toml").read_text()


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """It has been moved since."""
    base = tmp_path_factory.mktemp("installed")
    subprocess.run(["cmake", "--install", BUILD, "--prefix", base / "first"], check=True, capture_output=True)
    return (base / "first").rename(base / "prefix")


def man(prefix, page):
    variables = {"PATH": "/usr/bin:/bin", "MANWIDTH": "300", "LC_ALL": "C"}
    command = ["man", "--warnings=w", "-M", prefix / "share/man", page]
    shown = subprocess.run(command, env=variables, capture_output=True, text=True, check=True)
    assert shown.stderr == ""
    return shown.stdout


@pytest.mark.skipif(bool(SANITIZER), reason="it would have to be built with the sanitizer too")
def test_an_outside_project_links_the_library_by_cmake_and_by_pkg_config(grid, prefix):
    grid.env["PATH"] = f"{prefix}/bin:/usr/bin:/bin"
    assert grid.call(ROOT / "tests/install/link-outside", prefix).stdout.count(b"found it") == 2


def test_each_program_has_a_man_page_with_every_word_of_its_help(make_grid, prefix):
    grid = make_grid()

    def words_of_help(*command):
        text = grid.call(*command, "--help").stdout.decode()
        words = set(re.sub(r"^\S.*:$|Usage:", "", text, flags=re.M).split())
        verbs = re.findall(r"^  ([a-z]+)   ", text, re.M)
        return words.union(*(words_of_help(*command, verb) for verb in verbs))

    for program in (prefix / "bin").iterdir():
        page = man(prefix, program.name)
        if program.name != "htcgrid-switch":
            assert words_of_help(program) - {"htcgrid-launcher-static"} <= set(page.split()), program
    assert re.search(r"\n   site add\n(.*\n)+? +--max-partitions N\n +The most", man(prefix, "htcgrid"))


def settings_named(complaint):
    return set(complaint.partition("the settings are ")[2].strip().split(", "))


def test_the_commented_settings_parse_and_are_all_there(make_grid, prefix):
    def complaint_about(text):
        grid.write({"site.toml": text})
        return grid.call("htcgridd", "init", "--config", "site.toml", status=None).stderr.decode()

    grid = make_grid(settings="unknown = 1")
    switched_on = re.sub(r"^#(?=\S)", "", SETTINGS, flags=re.M)
    for text in (SETTINGS, switched_on):
        complaint = complaint_about(text.replace('"dbname=htcgrid"', f'"host={grid.work}"'))
        assert "no account htcgrid" in complaint or "the task database does not answer" in complaint

    shown, table = set(), ""
    for heading, key in re.findall(r"^(?:\[+(\w+).*|(\w+) = .*)", switched_on, re.M):
        table = heading or table
        shown |= {f"{table}.{key}".lstrip(".")} if key else set()
    of_sites = {f"site.{name}" for name in settings_named(complaint_about("[site.a]\nunknown = 1"))}
    personal = {"site.address", "site.ssh", "site.ssh_arg", "site.front"}
    of_rules = {f"map.{name}" for name in settings_named(complaint_about("[[map]]\nunknown = 1"))}
    assert shown == settings_named(complaint_about("unknown = 1")) | of_rules | of_sites - personal

    page = man(prefix, "htcgrid.toml")
    assert all(re.search(rf"\n +{name.split('.')[-1]} = ", page) for name in shown)
    only_personal = settings_named(grid.refusal("up")) - shown | personal
    assert all(name.removeprefix("site.") in page for name in only_personal)


def offers(grid, prefix, line):
    """As Bash calls the function, with its own way of cutting a line into words."""
    words = re.findall(r"=|[^ =]+", line) + [""] * line.endswith(" ")
    script = """source "$0"; COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
        read -ra spec < <(complete -p htcgrid); "${spec[-2]}" htcgrid "${COMP_WORDS[-1]#=}"
        echo "${COMPREPLY[@]}" """
    file = prefix / "share/bash-completion/completions/htcgrid"
    return grid.call("bash", "-c", script, file, *words).stdout.decode().split()


def test_bash_completes_commands_options_values_jobs_and_sites(grid, prefix):
    grid.submit("--", "true")
    for line, wanted in {
        "htcgrid s": "status site submit",
        "htcgrid site ": "add show presets program test list remove",
        "htcgrid site add x --max-p": "--max-partitions --max-per-user",
        "htcgrid site add x --scheduler co": "cobalt cobalt-bgl",
        "htcgrid status --state=r": "ready running",
        "htcgrid usage --format=": "text json csv",
        "htcgrid run --mode ": "vn co",
        "htcgrid status --state done ": "last 1",
        "htcgrid submit --after ": "last 1",
        "htcgrid run --pin --site l": "local",
        "htcgrid site test l": "local",
        "htcgrid dag ": "",
        "htcgrid run -- ls --c": "",
    }.items():
        assert offers(grid, prefix, line) == wanted.split(), line
    grid.cli("down")
    assert offers(grid, prefix, "htcgrid cat ") == ["last"]


def test_zsh_completes_too(make_grid, prefix):
    grid = make_grid()
    functions = prefix / "share/zsh/site-functions"
    grid.write({".zshrc": f"fpath+=({functions}); autoload compinit; compinit -u -D; PS1=ready"})
    ours, its = pty.openpty()
    grid.start("setsid", "--ctty", "zsh", "-di", env={"TERM": "dumb"}, stdin=its, stdout=its, stderr=its)

    def read_until(text):
        seen = b""
        while text not in seen:
            assert select.select([ours], [], [], PATIENCE)[0], seen
            seen += os.read(ours, 4096)

    read_until(b"ready")
    os.write(ours, b"htcgrid partit\t--he\t\n")
    read_until(b"Usage: htcgrid partitions")
    os.close(ours)
    os.close(its)
