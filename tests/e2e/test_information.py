"""What the gateway publishes equals a load that is known."""

import json
import subprocess
import tempfile

import pytest
from lxml import etree

from harness import GATED, RIGS, SHARED, free_port, remove_tree
from soap import FACTORY, NS, XPATH, Fault, find, local_name, text

SETTINGS = (
    '[grid]\nvos = ["dteam", "atlas"]\nsite_name = "EXAMPLE-SITE"\n'
    '[local]\nmemory = "1G"\ntime_limit = "2h5s"'
)


@pytest.fixture
def loaded(make_gram):
    """Of 5 slots, 2 tasks keep 4 busy. 10 wait, for 10 x 2 cores x 10 minutes / 5 slots. 3 are held."""
    gram = make_gram(slots=5, settings=SETTINGS)
    grid = gram.grid
    grid.await_running(grid.submit("--array", "1-12", "--cpus", 2, "--time", "10m", "--", *GATED), 2)
    grid.submit("--array", "1-3", "--hold", "--", "true")
    return gram


class Directory:
    def __init__(self):
        self.place, self.port = tempfile.mkdtemp(prefix="htcgrid-ldap-"), free_port()
        subprocess.run([RIGS / "glue-ldap", "start", self.place, str(self.port)], check=True)

    def load(self, ldif):
        subprocess.run([f"{self.place}/bin/glue-clear"], check=True)
        subprocess.run([f"{self.place}/bin/glue-add"], input=ldif, check=True, stdout=subprocess.DEVNULL)

    def search(self, base, query):
        command = [
            "ldapsearch",
            "-x",
            "-LLL",
            "-o",
            "ldif-wrap=no",
            "-H",
            f"ldap://127.0.0.1:{self.port}",
            "-b",
            base,
            query,
        ]
        entries = subprocess.run(command, check=True, capture_output=True, text=True).stdout.split("\n\n")
        return [dict(line.split(": ", 1) for line in entry.splitlines()) for entry in entries if entry]


@pytest.fixture
def directory():
    started = Directory()
    yield started
    subprocess.run([RIGS / "glue-ldap", "stop", started.place], check=True)
    remove_tree(started.place)


def fields(entry, prefix, names):
    return [entry[prefix + name] for name in names.split()]


def test_the_ldif_loads_into_a_bdii_and_answers_the_queries_in_real_use(loaded, directory):
    grid = loaded.grid
    as_provider = {
        "HTCGRID_URL": loaded.url,
        "X509_CERT_DIR": str(loaded.authorities),
        "TMPDIR": str(grid.work),
    }
    directory.load(grid.call("htcgrid-info", env=as_provider).stdout)
    broker = (
        "(|(objectClass=GlueCESEBind)(objectClass=GlueCluster)"
        "(objectClass=GlueSubCluster)(objectClass=GlueVOView)(objectClass=GlueCE))"
    )
    assert len(directory.search("o=grid", broker)) == 8
    ce, gram5 = sorted(
        directory.search("o=grid", "(&(GlueCEUniqueID=localhost*)(GlueCEAccessControlBaseRule=VO:dteam))"),
        key=lambda entry: entry["GlueCEInfoGRAMVersion"],
    )
    assert gram5["GlueCEUniqueID"].endswith("/jobmanager-htcgrid-default")
    [view] = directory.search(ce["dn"], "(&(objectClass=GlueVOView)(GlueCEAccessControlBaseRule=VO:dteam))")
    for entry in (ce, view):
        assert fields(
            entry, "GlueCEState", "RunningJobs WaitingJobs TotalJobs FreeJobSlots EstimatedResponseTime"
        ) == ["2", "13", "15", "1", "2400"]
    assert fields(ce, "GlueCE", "InfoTotalCPUs PolicyMaxWallClockTime StateStatus") == [
        "5",
        "120",
        "Production",
    ]
    assert (
        len(
            directory.search(
                "o=grid", f"(&(objectClass=GlueVOView)(GlueChunkKey=GlueCEUniqueID={ce['GlueCEUniqueID']}))"
            )
        )
        == 2
    )
    [share] = directory.search("o=glue", "(&(objectClass=GLUE2ComputingShare)(GLUE2ShareID=*dteam*))")
    counts = (
        "RunningJobs WaitingJobs PreLRMSWaitingJobs TotalJobs "
        "UsedSlots FreeSlots MaxWallTime EstimatedAverageWaitingTime"
    )
    assert fields(share, "GLUE2ComputingShare", counts) == ["2", "10", "3", "15", "4", "1", "7200", "2400"]
    alice = (
        "(|(GLUE2PolicyRule=*:dteam)(objectClass=GLUE2ComputingEndpoint)(objectClass=GLUE2ComputingShare))"
    )
    assert len(directory.search("o=glue", alice)) == 11
    urls = [
        entry["GLUE2EndpointURL"]
        for entry in directory.search("o=glue", "(objectClass=GLUE2ComputingEndpoint)")
    ]
    assert len(urls) == 4 and f"{loaded.url}/arex" in urls and f"{loaded.url}/wsrf/services/{FACTORY}" in urls
    assert directory.search(
        "o=glue", f"(GLUE2EndpointID={share['GLUE2ComputingShareComputingEndpointForeignKey']})"
    )
    monitoring = "(&(objectClass=GLUE2ComputingShare)(GLUE2ComputingShareWaitingJobs=444444))"
    assert directory.search("o=glue", monitoring) == []

    def names():
        return [
            entry["dn"]
            for base in ("o=grid", "o=glue")
            for entry in directory.search(base, "(objectClass=*)")
        ]

    before = names()
    directory.load(
        grid.cli("info", "--format", "glue1").stdout + grid.cli("info", "--format", "GLUE2").stdout
    )
    assert names() == before
    grid.cli("down")
    directory.load(grid.call("htcgrid-info", env=as_provider, status=3).stdout)
    assert names() == before and len(directory.search("o=glue", monitoring)) == 2
    assert directory.search("o=grid", "(GlueCEStateStatus=Closed)") and directory.search(
        "o=glue", "(GLUE2EndpointHealthState=critical)"
    )
    directory.load(grid.call("htcgrid-info", status=3).stdout)  # It has never seen this one up.


def test_metrics_json_and_mds_say_the_same(loaded):
    grid, stranger = loaded.grid, loaded.stranger
    status, metrics = stranger.request("GET", "/metrics")
    assert status == 200 and metrics.startswith(grid.cli("info", "--format", "prometheus").stdout)
    grid.call("promtool", "check", "metrics", input=metrics)
    samples = dict(
        line.replace('queue="default"', "").rsplit(" ", 1)
        for line in metrics.decode().splitlines()
        if line[0] != "#"
    )
    expected = {
        'htcgrid_slots{,state="busy"}': "4",
        'htcgrid_slots{,state="free"}': "1",
        "htcgrid_utilisation_ratio{}": "0.8",
        'htcgrid_partitions{,state="running"}': "1",
        'htcgrid_tasks{,state="running"}': "2",
        'htcgrid_tasks{,state="waiting"}': "10",
        'htcgrid_tasks{,state="blocked"}': "3",
        "htcgrid_estimated_wait_seconds{}": "2400",
    }
    assert expected.items() <= samples.items()

    [queue] = json.loads(stranger.request("GET", "/v1/load")[1])["queues"]
    assert (
        [queue]
        == grid.json("info")["load"]["queues"]
        == json.loads(grid.call("htcgrid-info", "--json").stdout)["queues"]
    )
    assert (queue["slots"], queue["waiting"], queue["estimated_wait"]) == (
        {"total": 5, "busy": 4, "free": 1},
        10,
        2400,
    )
    assert stranger.request("GET", "/v1/info")[0] == 403

    [mds] = etree.fromstring(grid.cli("info", "--format", "mds").stdout)
    figures = {local_name(field): field.text for field in mds}
    assert fields(figures, "", "totalnodes freenodes totalJobs runningJobs maxtime") == [
        "5",
        "1",
        "15",
        "2",
        "120",
    ]
    if SHARED.is_dir():
        schema = etree.parse(str(SHARED / "gt4-schemas/mds/usefulrp/batchproviders.xsd"))
        etree.SubElement(
            schema.getroot(),
            "{http://www.w3.org/2001/XMLSchema}element",
            name="Queue",
            type="sched:QueueType",
        )
        del mds.attrib["name"]  # Real consumers want it without the namespace that the schema gives it.
        etree.XMLSchema(schema).assertValid(mds)

    index = stranger.service("DefaultIndexService")
    for resource in (index, loaded.ann.service(FACTORY)):
        [state] = find(
            resource.query("//*[local-name()='GLUECE']"), "ce:GLUECE/*[@ce:Name='default']/ce:State"
        )
        assert [text(state, f"@ce:{name}") for name in ("RunningJobs", "WaitingJobs", "FreeCPUs")] == [
            "2",
            "13",
            "1",
        ]
        assert find(resource.query("/"), "*//ce:GLUECE")
    own_prefix = f'Dialect="{XPATH}" xmlns:g="{NS["ce"]}"'
    assert (
        text(
            index.query("//g:ComputingElement[@g:Name='default']/child::g:Info/@g:TotalCPUs", own_prefix),
            "htcgrid:value",
        )
        == "5"
    )
    assert text(index.query("sum(//glue:State/@glue:TotalJobs)"), "htcgrid:value") == "15"
    assert find(index.query("//absent"), "htcgrid:noMatch")
    with pytest.raises(Fault, match="InvalidQueryExpressionFault"):
        index.query("//[")
    with pytest.raises(Fault, match="UnknownQueryExpressionDialectFault"):
        index.query("/", 'Dialect="urn:sql"')


def test_with_several_sites_each_is_a_queue(grid):
    grid.launcher(grid.ticket(), "--slots", 1)
    grid.await_launchers(2)
    grid.await_running(grid.submit("--site", "manual", "--array", "1-4", "--", *GATED))
    queues = {
        one["name"]: (one["slots"]["total"], one["running"], one["waiting"], one["estimated_wait"])
        for one in grid.json("info")["load"]["queues"]
    }
    assert queues == {"default": (3, 1, 3, 60), "local": (2, 0, 0, 0), "manual": (1, 1, 3, 180)}
