"""Other people's clients, messages and job files."""

import json
import re

import pytest
import requests
import zeep
import zeep.plugins
from lxml import etree

from harness import SHARED, needs_shared, until
from soap import FACTORY, JOB, NS, XPATH, Fault, Resource, check_valid, find, local_name, text

ORIGINALS = {
    FACTORY: "gram/managed_job_factory_service.wsdl",
    "ManagedExecutableJobService": "gram/managed_executable_job_service.wsdl",
    "SubscriptionManagerService": "core/notification/subscription_manager_service.wsdl",
}
SAMPLES = SHARED / "samples"


class Validator(zeep.Plugin):
    def ingress(self, envelope, headers, operation):
        check_valid(envelope)
        return envelope, headers


def zeep_client(gram, wsdl, service):
    session = requests.Session()
    session.trust_env, session.verify, session.cert = False, str(gram.authorities), str(gram.ann.file)
    options = {"transport": zeep.Transport(session=session), "plugins": [Validator()]}
    address = f"{gram.url}/wsrf/services/{service}"
    if wsdl == "ours":
        client = zeep.Client(f"{gram.url}/wsrf/services/{FACTORY}?wsdl", service_name=service, **options)
        assert client.service._binding_options["address"] == address
    else:
        client = zeep.Client(str(SHARED / "gt4-schemas" / ORIGINALS[service]), **options)
        client.service._binding_options["address"] = address
    client.set_ns_prefix("types", NS["types"])
    return client


def call_with_text(client, operation, words, **arguments):
    """zeep cannot put text into the originals' mixed types, so there it replaces a dummy element."""
    message = client.create_message(client.service, operation, **arguments)
    [holder] = find(message, "//wsnt:TopicExpression | //wsrp:QueryExpression")
    holder[:], holder.text = [], words
    reply = client.transport.post_xml(client.service._binding_options["address"], message, {})
    assert reply.status_code == 200, reply.text
    check_valid(etree.fromstring(reply.content))
    return find(etree.fromstring(reply.content), "soap:Body/*")[0]


@pytest.mark.parametrize("wsdl", [pytest.param("original", marks=needs_shared), "ours"])
def test_zeep_creates_holds_releases_queries_subscribes_and_destroys(gram, make_consumer, wsdl):
    consumer = make_consumer(gram.ann.file, gram.authorities)
    factory, jobs, subscriptions = (zeep_client(gram, wsdl, service) for service in ORIGINALS)
    fork, name = etree.Element(f"{{{JOB}}}ResourceID"), etree.Element(
        f"{{{NS['core']}}}NotificationConsumerKey"
    )
    fork.text, name.text = "Fork", "one"

    def create(job_id, script, **fields):
        job = {"executable": "/bin/sh", "argument": ["-c", script], "directory": str(gram.work), **fields}
        reply = factory.service.createManagedJob(JobID=job_id, job=job, _soapheaders=[fork])
        return reply.managedJobEndpoint.ReferenceProperties._value_1

    def values(key, *names):
        reply = jobs.service.GetMultipleResourceProperties(
            [f"types:{name}" for name in names], _soapheaders=key
        )
        return [str(getattr(value, "text", value)).lower() for value in getattr(reply, "_value_1", reply)]

    key = create("uuid:1", "echo ran >> proof; exit 3", holdState="Pending")
    assert create("uuid:1", "echo ran >> proof; exit 3", holdState="Pending")[0].text == key[0].text
    assert values(key, "holding", "state") == ["true", "pending"]
    mixed = {"_value_1": "text" if wsdl == "ours" else etree.Element("dummy")}
    reference = {"Address": consumer.url, "ReferenceProperties": {"_value_1": [name]}}
    subscribed = call_with_text(
        jobs, "Subscribe", "types:state", ConsumerReference=reference, TopicExpression=mixed, _soapheaders=key
    )
    assert not (gram.work / "proof").exists()
    jobs.service.release(_soapheaders=key)
    assert consumer.await_end() == ["Pending-Hold", "Pending", "Active", "Done"]
    assert text(consumer.messages[-1], "//types:exitCode") == "3"
    assert text(consumer.messages[-1], "//wsnt:ProducerReference//job:ResourceID") == key[0].text
    assert consumer.callers == {"host/localhost"}
    assert values(key, "state", "exitCode") == ["done", "3"]
    assert (gram.work / "proof").read_text() == "ran\n"
    found = call_with_text(
        jobs,
        "QueryResourceProperties",
        "//*[local-name()='userSubject']",
        QueryExpression={**mixed, "Dialect": XPATH},
        _soapheaders=key,
    )
    assert [value.text for value in found] == ["/O=Grid/CN=Ann"]
    subscriptions.service.Destroy(_soapheaders=find(subscribed, ".//core:SubscriptionKey"))
    jobs.service.Destroy(_soapheaders=key)
    with pytest.raises(zeep.exceptions.Fault, match="there is no job"):
        values(key, "state")

    key = create("uuid:2", "sleep 1000")
    until(lambda: values(key, "state") == ["active"])
    jobs.service.Destroy(_soapheaders=key)
    until(lambda: gram.grid.counts("last") == {"cancelled": 1})


@needs_shared
def test_the_messages_of_genuine_clients_replay(gram, make_consumer):
    consumer = make_consumer(gram.ann.file, gram.authorities)
    replayed = set()

    def replay(name, client=gram.ann, **keys):
        """In chunks, as the Java client sends it."""
        replayed.add(name)
        message = (SAMPLES / "ws-gram-wire" / f"{name}.xml").read_text()
        message = re.sub(r"(InitialTerminationTime>)\d{4}", r"\g<1>2999", message)
        message = re.sub(r"https://localhost:23100/[^<]*", consumer.url, message)
        message = re.sub(r"(NotificationConsumerKey xmlns[^>]*>)[^<]+", rf"\g<1>{name}", message)
        message = message.replace("${GLOBUS_USER_HOME}", str(gram.work)).replace(
            "gsiftp://localhost:23811/in", "file:///etc/passwd"
        )
        for element, key in keys.items():
            message = re.sub(rf"({element} xmlns[^>]*>)[^<]+", rf"\g<1>{key}", message)
        service = re.search(r"<wsa:To [^<]*/(\w+)<", message)[1]
        reply = client.post(
            service, iter([message[:500].encode(), message[500:].encode()]), headers={"Connection": "close"}
        )
        assert text(reply, "//wsa:RelatesTo") == re.search(r"MessageID[^>]*>([^<]+)", message)[1]
        assert (
            text(reply, "//wsa:Action") == re.search(r"Action[^>]*>(.*?)(Request)?<", message)[1] + "Response"
        )
        return reply

    created = replay("create-and-subscribe")
    assert text(created, "job:NewTerminationTime") == "2999-12-26T11:41:48Z"
    job, subscription = (Resource.at(gram.ann, reference) for reference in created[2:])
    assert consumer.await_end("create-and-subscribe") == ["Pending", "Active", "Done"]
    assert gram.grid.text("cat", "last") == "hi\n"
    replay("destroy-subscription", SubscriptionKey=subscription.key)
    replay("destroy-job", ResourceID=job.key)
    assert subscription.is_gone() and job.is_gone()

    endpoints = replay("factory-properties")
    assert [local_name(one) for one in endpoints] == [
        "delegationFactoryEndpoint",
        "stagingDelegationFactoryEndpoint",
    ]
    assert text(endpoints, "*/wsa:Address") == f"{gram.url}/wsrf/services/DelegationFactoryService"
    assert find(
        replay("delegation-certificate-chain", gram.stranger), "dlg:CertificateChain/wsse:BinarySecurityToken"
    )
    credential = gram.ann.delegate()
    for name in ("delegation-token", "delegation-refresh"):
        with pytest.raises(Fault, match="the delegation is refused"):
            replay(name, DelegationKey=credential.key)

    job = Resource.at(gram.ann, replay("create-with-delegation-and-staging", DelegationKey=credential.key)[2])
    job.await_state("CleanUp-Hold")
    replay("subscribe", ResourceID=job.key)
    assert [value.text for value in replay("status-poll", ResourceID=job.key)] == ["CleanUp", "true", "0"]
    assert (gram.work / "in").exists() and (gram.work / "out").read_text() == "hi\n"
    replay("release", ResourceID=job.key)
    assert consumer.await_end("subscribe") == ["CleanUp-Hold", "CleanUp", "Done"]
    assert not (gram.work / "in").exists()
    # Extensions come back as they were, which is without the namespace that the schema wants.
    agreement = job.properties("desc:serviceLevelAgreement", validate=False)
    assert (
        text(agreement, "//desc:extensions/foo"),
        text(agreement, "//resourceAllocationGroup/hostCount"),
    ) == ("bar", "2")

    assert (
        text(replay("index-query", gram.stranger), "ce:GLUECE/ce:ComputingElement/ce:Info/@ce:TotalCPUs")
        == "2"
    )
    assert replayed == {path.stem for path in (SAMPLES / "ws-gram-wire").glob("*.xml")}


@needs_shared
def test_each_sample_job_file_gets_the_genuine_clients_verdict(make_grid):
    grid = make_grid()
    folder = SAMPLES / "ws-gram"
    verdicts = dict(
        re.findall(r"^\| (\S+\.xml) \|.*\| (accepts|rejects) \|$", (folder / "README.md").read_text(), re.M)
    )
    assert set(verdicts) == {path.name for path in folder.glob("*.xml")}
    jobs = {}
    for name, verdict in verdicts.items():
        status = {"accepts": 0, "rejects": 2}[verdict]
        grid.call("htcgrid-ws", "-validate", "-f", folder / name, status=status)
        result = grid.cli("submit", "--dry-run", "--clean-env", "--file", folder / name, status=status)
        jobs[name] = json.loads(result.stdout) if status == 0 else result.stderr.decode()
    assert "multijob-malformed.xml, line 2: " in jobs["multijob-malformed.xml"]
    counted = jobs["environment-count.xml"]
    assert counted["command"] == [
        "/bin/echo",
        "12",
        "abc",
        "34",
        "this is an example_string ",
        "Globus was here",
    ]
    assert (counted["environment"], counted["array"][0]["last"]) == (["PI=3.141"], 2)
    assert [job["command"][0] for job in jobs["multijob.xml"]["jobs"]] == ["/bin/date", "/bin/echo"]
    assert jobs["jobname-extension.xml"]["name"] == "simplename"
    assert jobs["stage-in-out-cleanup.xml"]["staging"]["inputs"][0]["executable"]
    assert jobs["stage-to-scratch.xml"]["resources"]["time"] == 600
