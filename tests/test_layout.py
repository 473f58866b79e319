"""The folders are the design's, and includes point one way."""

import collections
import graphlib
import re
import subprocess
from pathlib import PurePath

import pytest

from harness import ROOT

FOUNDATIONS = {"libhtcgrid", "schemas"}
PARTS = {"gram_adapter", "seg", "infoprovider", "launcher", "controller", "workflow"}
PROGRAMS = {"server", "cli"}
OTHERS = {"tests", "bench", "docs", "examples", "scripts", ".ci"}


@pytest.fixture(scope="module")
def includes():
    """Each source of the product, with what it includes."""
    return {
        path.relative_to(ROOT): re.findall(r'^#include (["<].*)[">]', path.read_text(), re.M)
        for folder in FOUNDATIONS | PARTS | PROGRAMS
        for path in (ROOT / folder).rglob("*.[ch]pp")
    }


def our_own(names):
    return [PurePath(name[1:]) for name in names if name.startswith('"') and "/" in name]


def test_the_folders_are_those_of_the_design():
    tracked = subprocess.check_output(["git", "-c", "safe.directory=*", "ls-files"], cwd=ROOT, text=True)
    folders = {line.split("/")[0] for line in tracked.splitlines() if "/" in line}
    assert folders == FOUNDATIONS | PARTS | PROGRAMS | OTHERS


def test_only_the_programs_know_several_parts(includes):
    for source, names in includes.items():
        folder = source.parts[0]
        allowed = {folder} | FOUNDATIONS | (PARTS if folder in PROGRAMS else set())
        assert {header.parts[0] for header in our_own(names)} <= allowed, source


def test_no_folders_include_each_other(includes):
    order = graphlib.TopologicalSorter()
    for source, names in includes.items():
        if source.name != "main.cpp":  # It stands above its folder's subfolders, and nothing includes it.
            order.add(source.parent, *{header.parent for header in our_own(names)} - {source.parent})
    assert PurePath("libhtcgrid/model") in set(order.static_order())


def test_the_model_and_the_public_headers_stand_alone(includes):
    for source, names in includes.items():
        if source.is_relative_to("libhtcgrid/include"):
            assert not our_own(names), source
        if source.is_relative_to("libhtcgrid/model"):
            folders = {str(header.parent) for header in our_own(names)}
            assert folders <= {"libhtcgrid/model", "schemas"}, source


def test_only_the_store_holds_sql(includes):
    for source, names in includes.items():
        if any(name.endswith(".sql.hpp") or name == "<libpq-fe.h" for name in names):
            assert str(source.parent) in {"libhtcgrid/store", "libhtcgrid/db"}, source


def test_clients_and_nodes_reach_no_database(includes):
    for source, names in includes.items():
        if re.match("cli/|workflow/|launcher/(node|shepherd|stager|wire)/", str(source)):
            assert not [name for name in names if re.match('"libhtcgrid/(store|db)/', name)], source


def test_no_two_types_have_the_same_name(includes):
    """The linker would use one type's destructor for the other, and no compiler says so."""
    places = collections.defaultdict(list)
    for source in includes:
        text = (ROOT / source).read_text()
        text = re.sub(r"^namespace \{$.*?^\}  // namespace$", "", text, flags=re.M | re.S)
        namespaces = re.findall(r"^namespace ([\w:]+) \{$(.*?)^\}  // namespace", text, re.M | re.S)
        for namespace, body in namespaces:
            for name in re.findall(r"^(?:struct|class|enum class) (\w+)(?: [^;{]*)? \{", body, re.M):
                places[f"{namespace}::{name}"].append(source)
    assert "htcgrid::workflow::Recipe" in places
    assert not {name: sources for name, sources in places.items() if len(sources) > 1}
