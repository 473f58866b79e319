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
GRID_JOBS = {"gram_adapter/store", "gram_adapter/language"}

CORE = (
    "libhtcgrid/include/",
    "libhtcgrid/model/",
    "libhtcgrid/store/",
    "libhtcgrid/db/",
    "launcher/dispatcher/",
    "launcher/node/",
    "launcher/shepherd/",
    "schemas/launcher.proto",
    "schemas/shepherd.proto",
)
FRONT_ENDS = r"gram5?|globus|rsl|dag(s|man)?|(ht)?condor|farms?|campaigns?"
SCHEDULERS = r"slurmd?|sbatch|squeue|qsub|(open)?pbs|torque|cobalt|gridengine|grid engine|sge"
# Drivers run in the controller. These are the parts of them that other programs need.
PARTS_OF_DRIVERS = (
    "controller/drivers/",
    "controller/switch/cancel.cpp",  # The set-uid program shares no code.
    "launcher/node/allocation.",  # A launcher reads what its allocation holds.
    "libhtcgrid/base/batch_job.",  # A command finds the batch job that it runs in.
    "libhtcgrid/model/schedulers.",  # Clients check a site's settings.
)
# These speak of a scheduler that a user has come from, and not of one that htcgrid drives.
KNOW_USERS_SCHEDULERS = (
    "workflow/batch/",
    "cli/slurm/",
    "cli/submission/batch_script.",
    "cli/commands/gateway_commands.hpp",  # `env` has the option --slurm.
    "cli/main/gateway_grammar.cpp",
    "cli/commands/services.cpp",
    "workflow/campaign/scripts.cpp",  # A user's srun is told where to place its ranks.
    "cli/main/site_grammar.cpp",  # Its help has examples.
    "cli/ws/main.cpp",
    "cli/submission/environment.cpp",  # The variables of an outer batch job are dropped.
    "libhtcgrid/base/process.cpp",
    "gram_adapter/protocol/context.hpp",  # GRAM's clients name a kind of scheduler.
)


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
        # The event generator reports the grid protocols' jobs, in their states.
        own = [one for one in our_own(names) if folder != "seg" or str(one.parent) not in GRID_JOBS]
        assert {header.parts[0] for header in own} <= allowed, source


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
            assert folders <= {"libhtcgrid/model", "libhtcgrid/base"}, source


def test_only_the_store_holds_sql(includes):
    for source, names in includes.items():
        if any(name.endswith(".sql.hpp") or name == "<libpq-fe.h" for name in names):
            assert source.parent.name in {"store", "db", "upgrade"}, source


def test_the_store_includes_no_client(includes):
    for source, names in includes.items():
        if re.match("libhtcgrid/(store|db|upgrade)/", str(source)):
            assert not [name for name in names if name.startswith('"libhtcgrid/client/')], source


def words_in(source, pattern):
    """Finds the words in prose, and within names such as DagNode, gram_error or SLURM_CONF."""
    text = re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", f"{source} {(ROOT / source).read_text()}")
    return {found[0] for found in re.finditer(rf"\b({pattern})\b", text, re.I)}


def test_the_core_names_no_front_end(includes):
    sources = [*map(str, includes), "schemas/launcher.proto", "schemas/shepherd.proto"]
    named = {source: words_in(source, FRONT_ENDS) for source in sources if source.startswith(CORE)}
    # HTCondor is also a kind of site, and that list has them all.
    for source in ("libhtcgrid/model/schedulers.hpp", "libhtcgrid/model/schedulers.cpp"):
        named[source] = {word for word in named[source] if "condor" not in word.lower()}
    assert len(named) > 150 and words_in("workflow/dag/compile.hpp", FRONT_ENDS)
    assert not {source: words for source, words in named.items() if words}


def test_a_scheduler_is_named_only_in_its_driver(includes):
    naming = {str(source) for source in includes if words_in(source, SCHEDULERS)}
    allowed = PARTS_OF_DRIVERS + KNOW_USERS_SCHEDULERS
    assert not {source for source in naming if not source.startswith(allowed)}
    assert all(any(source.startswith(place) for source in naming) for place in allowed)


def test_clients_and_nodes_reach_no_database(includes):
    for source, names in includes.items():
        if re.match("cli/|workflow/|launcher/(node|shepherd|stager|wire)/", str(source)):
            assert not [name for name in names if re.match('"[a-z_]+/(store|db)/', name)], source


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
