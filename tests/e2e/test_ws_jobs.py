"""Jobs over WS-GRAM: what they mean, their faults, and their lifetimes."""

import datetime
import os
import pwd
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import BIN, GATED, is_alive, kill, until
from soap import FACTORY, ME, NS, Fault, Resource, clean_up, find, shell, staging, subscription, text

TRUE = "<executable>/bin/true</executable>"


def in_seconds(seconds):
    return (datetime.datetime.utcnow() + datetime.timedelta(seconds=seconds)).strftime(
        "%Y-%m-%dT%H:%M:%S.123Z"
    )


def test_a_description_becomes_the_task_that_it_means(gram):
    program = gram.work / "test"  # It must win over /usr/bin/test.
    program.write_text(
        '#!/bin/sh\nprintf "[%s]" "$@" "$WHO" "$LD_LIBRARY_PATH" "$(cat)" "$(ulimit -St)"; '
        "echo; echo oops >&2\n"
    )
    program.chmod(0o755)
    (gram.work / "in").write_text("fed")
    (gram.work / "out").write_text("before\n")
    job = gram.create(
        "<stdout>out</stdout><executable>\n test\n</executable>"
        "<argument> a </argument><argument/><argument>{}</argument>"
        "<argument>${GLOBUS_USER_HOME} ${GLOBUS_SCRATCH_DIR} "
        "${GLOBUS_LOCATION} ${GLOBUS_JOB_ID} ${HOME} é&amp;</argument>"
        "<environment><name>WHO</name><value>${GLOBUS_USER_NAME}"
        "</value></environment><libraryPath>/a</libraryPath>"
        "<libraryPath>/b</libraryPath><stdin>in</stdin>"
        "<count>2</count><project>p1</project><queue>local</queue>"
        "<maxWallTime>2</maxWallTime><maxCpuTime>1</maxCpuTime><maxMemory>300</maxMemory>"
        "<extensions><htcgrid:nodeMode>co</htcgrid:nodeMode>"
        "<htcgrid:jobname>named</htcgrid:jobname></extensions>"
    )
    assert job.ending() == "Done"
    places = f"{pwd.getpwuid(os.geteuid()).pw_dir} {gram.grid.home}/scratch {BIN.parent}"
    line = f"[ a ][][{{}}][{places} {job.key} ${{HOME}} é&][{ME}][/a:/b][fed][60]\n"
    assert (gram.work / "out").read_text() == "before\n" + 2 * line
    status = gram.grid.json("status", job.number())
    assert (status["name"], status["project"], status["owner"]) == ("named", "p1", ME)
    assert status["resources"] == {
        "cpus": 1,
        "memory": 300 << 20,
        "gpus": 0,
        "ranks": 0,
        "time": 120,
        "mode": "co",
        "nodes": 1,
    }
    assert gram.grid.text("cat", "last", "--stderr") == "oops\noops\n"
    assert job["exec:stdoutURL"] == f"gsiftp://localhost:2811{gram.work}/out"
    assert (job["types:localUserId"], job["exec:stderrURL"]) == (ME, "")
    assert text(job.query("/*"), "*/desc:serviceLevelAgreement/desc:job/desc:project") == "p1"


def test_count_is_copies_cores_or_ranks(gram):
    single = gram.create(shell("echo $HTCGRID_CPUS") + "<count>2</count><jobType>single</jobType>")
    ranks = gram.create(shell("echo $PMI_RANK of $PMI_SIZE") + "<count>2</count><jobType>mpi</jobType>")
    hungry = gram.create(
        "<executable>/usr/bin/python3</executable><argument>-c</argument>"
        "<argument>b'x' * 10**8</argument><minMemory>20</minMemory>"
    )
    assert [job.ending() for job in (single, ranks, hungry)] == ["Done"] * 3
    assert gram.grid.text("cat", single.number()) == "2\n"
    assert sorted(gram.grid.text("cat", ranks.number()).splitlines()) == ["0 of 2", "1 of 2"]


def test_a_failure_is_a_typed_fault_that_names_its_cause(gram, make_consumer):
    consumer = make_consumer()
    (gram.work / "plain").write_text("#!/bin/sh\n")
    hog = "<executable>/usr/bin/python3</executable><argument>-c</argument><argument>b'x' * 10**9</argument>"
    cases = {
        "<executable>/bin/nope</executable>": {
            "kind": "invalidPathFault",
            "attribute": "executable",
            "path": "/bin/nope",
            "gt2ErrorCode": "5",
        },
        TRUE + "<stdin>absent</stdin>": {"kind": "invalidPathFault", "attribute": "stdin", "path": "absent"},
        "<executable>./plain</executable>": {
            "kind": "filePermissionsFault",
            "stateWhenFailureOccurred": "Pending",
        },
        shell("kill -9 $$"): {"kind": "executionFailedFault", "stateWhenFailureOccurred": "Active"},
        hog + "<maxMemory>50</maxMemory>": {"kind": "executionFailedFault", "attribute": "maxMemory"},
        TRUE
        + "<types:holdState>Active</types:holdState>": {
            "kind": "unsupportedFeatureFault",
            "feature": "Active",
        },
    }
    for number, (fields, expected) in enumerate(cases.items()):
        fault = gram.create(fields, subscription(consumer.url, number)).fault()
        assert expected.items() <= fault.items() and fault["Description"]
        assert consumer.await_end(str(number))[-1] == "Failed"
        assert find(consumer.messages[-1], f"//faults:fault/faults:{expected['kind']}")
    assert (consumer.states("3"), consumer.states("5")) == (["Pending", "Active", "Failed"], ["Failed"])
    job = gram.create(shell("sleep 1000"))
    job.await_state("Active")
    gram.grid.cli("cancel", job.number())
    assert job.fault()["gt2ErrorCode"] == "8"


def test_a_bad_request_is_refused_with_its_cause_and_submits_nothing(gram):
    cases = {
        "": "names no executable",
        TRUE + "<exectuable/>": "<exectuable> has no place here",
        TRUE + "<count>0</count>": "<count> must be a whole number from 1",
        TRUE + "<queue>long</queue>": "no site 'long'; name no queue",
        TRUE + "<maxMemory>2000000000</maxMemory>": "memory",
        TRUE + "<maxWallTime>2000000000</maxWallTime>": "3650 days",
        TRUE + "<count>4</count><hostCount>2</hostCount><jobType>mpi</jobType>": "hostCount",
        TRUE + "<types:localUserId>nobody</types:localUserId>": "not one of your accounts",
        TRUE + "<types:localUserId>spare</types:localUserId>": "can run tasks only as",
        TRUE + "<extensions><nodeMode>dual</nodeMode></extensions>": "must be vn or co",
        TRUE
        + staging(
            "fileStageIn", ("ftp://localhost/a", "file:///tmp/a")
        ): "is not a file, http, https or gsiftp URL",
        TRUE + staging("fileStageIn", ("file://tmp/a", "file:///tmp/a")): "names a host",
        TRUE + clean_up("gsiftp://localhost/a"): "needs a delegated credential",
    }
    for fields, cause in cases.items():
        with pytest.raises(Fault, match=f"BaseFault: .*{cause}"):
            gram.create(fields)
    with pytest.raises(Fault, match="in the past"):
        gram.create(TRUE, f"<job:InitialTerminationTime>{in_seconds(-60)}</job:InitialTerminationTime>")
    with pytest.raises(Fault, match="InitialTerminationTime"):
        gram.create(TRUE, "<job:InitialTerminationTime>tomorrow</job:InitialTerminationTime>")
    with pytest.raises(Fault, match="ResourceUnknownFault: there is no factory 'Spoon'"):
        Resource(gram.ann, FACTORY, "<job:ResourceID>Spoon</job:ResourceID>").properties("job:hostOSName")
    with pytest.raises(Fault, match="InvalidResourcePropertyQNameFault"):
        gram.ann.service(FACTORY).properties("job:hostOSName", "types:hostOSName")
    with pytest.raises(Fault, match="has no operation Destroy"):
        gram.ann.service(FACTORY).destroy()
    with pytest.raises(Fault, match="must be understood"):
        Resource(gram.ann, FACTORY, '<wsse:Security soap:mustUnderstand="1"/>').properties("job:hostOSName")
    assert gram.grid.json("list")["jobs"] == []


@pytest.mark.parametrize("has_files", [False, True])
def test_a_job_holds_before_the_work_of_its_hold_state(gram, make_consumer, has_files):
    consumer = make_consumer()
    stages = ["StageIn", "Pending", "StageOut", "CleanUp"]
    for position, state in enumerate(stages):
        here = gram.work / state
        files = (
            staging("fileStageIn", ("file:///etc/passwd", f"file://{here}.in"))
            + staging("fileStageOut", (f"file://{here}.ran", f"file://{here}.out"))
            + clean_up(f"file://{here}.in")
        )
        job = gram.create(
            f"<types:holdState>{state}</types:holdState>" + shell(f"touch {here}.ran") + has_files * files,
            subscription(consumer.url, state),
        )
        job.await_state(f"{state}-Hold")
        made = [suffix for suffix in (".in", ".ran", ".out") if here.with_suffix(suffix).exists()]
        assert made == [
            suffix for suffix in (".in", ".ran", ".out")[:position] if has_files or suffix == ".ran"
        ]
        job.release()
        expected = [
            one
            for one in ("StageIn", "Pending", "Active", "StageOut", "CleanUp", "Done")
            if has_files or one in (state, "Pending", "Active", "Done")
        ]
        expected.insert(expected.index(state), f"{state}-Hold")
        assert consumer.await_end(state) == expected
        job.release()
        assert not here.with_suffix(".in").exists()


def test_a_job_id_makes_one_job_for_each_caller_even_across_a_crash(gram, make_consumer):
    consumer = make_consumer()
    request = (TRUE, "<job:JobID>uuid:same</job:JobID>" + subscription(consumer.url))
    with ThreadPoolExecutor(8) as pool:
        jobs = list(pool.map(lambda _: gram.create(*request), range(8)))
    assert consumer.await_end() == ["Pending", "Active", "Done"]
    kill(gram.grid.pid("server"))
    assert len(gram.grid.json("list")["jobs"]) == 1
    jobs.append(gram.create(*request))
    assert len({(job.key, job.subscriptions[0].key) for job in jobs}) == 1
    gram.grid_map.write_text(gram.grid_map.read_text() + f'"/O=Grid/CN=Cy" {ME}\n')
    assert gram.client_for("Cy").create(TRUE, "<job:JobID>uuid:same</job:JobID>").key != jobs[0].key


def test_a_job_id_with_other_work_is_refused_but_a_new_delegation_is_the_same_work(gram):
    def submit(*words, status=0):
        command = ["htcgrid-ws", "-submit", "-b", "-I", "uuid:same", *words]
        return gram.grid.call(*command, env=gram.env, status=status)

    first = submit("-J", "-c", "/bin/echo", "one").stdout
    assert submit("-J", "-c", "/bin/echo", "one").stdout == submit("-c", "/bin/echo", "one").stdout == first
    for arguments in (["two"], ["one "], ["one", ""]):
        assert b"another description" in submit("-c", "/bin/echo", *arguments, status=2).stderr
    assert len(gram.grid.json("list")["jobs"]) == 1


@pytest.mark.parametrize("how", ["Destroy", "InitialTerminationTime", "SetTerminationTime"])
def test_the_end_of_a_running_job_cancels_it_and_cleans_up(gram, make_consumer, how):
    consumer = make_consumer()
    (gram.work / "litter").touch()
    fields = (
        "<types:holdState>CleanUp</types:holdState>"
        + shell(GATED[-1])
        + staging("fileStageOut", ("file:///etc/passwd", f"file://{gram.work}/result"))
        + clean_up(f"file://{gram.work}/litter")
    )
    ending = (
        f"<job:InitialTerminationTime>{in_seconds(3 if how == 'InitialTerminationTime' else 999)}"
        "</job:InitialTerminationTime>"
    )
    job = gram.create(fields, ending + subscription(consumer.url))
    if how != "InitialTerminationTime":
        pid = gram.grid.gated_pid()
        assert find(job.end_at(None), "wsrl:NewTerminationTime/@xsi:nil") == ["true"]
        assert find(job.properties("wsrl:TerminationTime"), "*/@xsi:nil") == ["true"]
        job.destroy() if how == "Destroy" else job.end_at(in_seconds(1))
        until(lambda: not is_alive(pid))
    assert consumer.await_end()[-2:] == ["CleanUp", "Failed"]
    assert not (gram.work / "litter").exists() and not (gram.work / "result").exists()
    for operation, family in (
        ("<wsrl:Destroy/>", "wsrl"),
        (subscription(consumer.url), "wsnt"),
        ("<job:release/>", "wsrp"),
    ):
        with pytest.raises(Fault, match="ResourceUnknownFault") as raised:
            job.call(operation)
        assert raised.value.namespace == NS[family]


def test_a_multijob_is_as_far_as_its_slowest_subjob(gram, make_consumer):
    consumer = make_consumer()
    subjobs = (
        f"<job>{shell(GATED[-1])}<count>1</count></job><job>{shell('echo $WORD >> words; exit 4')}</job>"
    )
    defaults = "<count>2</count><environment><name>WORD</name><value>shared</value></environment>"
    multi = gram.create(defaults + subjobs, subscription(consumer.url), root="multiJob")
    assert multi.service == "ManagedMultiJobService"
    slow, quick = (Resource.at(gram.ann, reference) for reference in multi.properties("multi:subJobEndpoint"))
    assert (quick.ending(), quick["types:exitCode"]) == ("Done", "4")
    multi.await_state("Active")
    gram.grid.open_gate()
    assert consumer.await_end() == ["Pending", "Active", "Done"]
    assert (gram.work / "words").read_text() == "shared\nshared\n"
    assert len(find(multi.query("/*"), "*/desc:serviceLevelAgreement/desc:multiJob/desc:job")) == 2
    multi.destroy()
    assert slow.is_gone() and quick.is_gone()

    assert (
        gram.create(f"<job>{TRUE}</job><job><executable>/nope</executable></job>", root="multiJob").fault()[
            "path"
        ]
        == "/nope"
    )
    elsewhere = (
        "<factoryEndpoint><wsa:Address>https://other.invalid:8443/wsrf/services/X</wsa:Address>"
        "</factoryEndpoint>"
    )
    for second, cause in ((elsewhere + TRUE, "passes none on"), (TRUE + "<queue>long</queue>", "long")):
        with pytest.raises(Fault, match=cause):
            gram.create(f"<job>{TRUE}</job><job>{second}</job>", root="multiJob")
    assert len(gram.grid.json("list")["jobs"]) == 4
