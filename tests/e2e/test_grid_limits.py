"""The limits of the grid endpoints, one past their edges and under caps. test_limits.py has the others."""

import contextlib
import re
import resource
import socket

import pytest

import gram5
from arc import Rest, adl
from caps import K, M, capped_gram, each, names_limit
from harness import PATIENCE
from soap import DECLARATIONS, FACTORY, Client, Fault, clean_up, envelope, staging, subscription

TRUE = "<executable>/bin/true</executable>"
INDEX = "DefaultIndexService"


@pytest.fixture(scope="module")
def capped():
    with capped_gram('captured_output = "8M"') as gram:
        yield gram


def arc_refusal(description):
    return lambda gram: Rest(gram, gram.ann.file).refusal(description)


def fault_of(request):
    def refusal(gram):
        with pytest.raises(Fault) as raised:
            request(gram)
        return str(raised.value)

    return refusal


def message(make):
    return fault_of(lambda gram: gram.ann.post(FACTORY, make()))


def creation(fields, **options):
    return fault_of(lambda gram: gram.create(TRUE + fields(), **options))


def with_tags(count):
    return envelope(f"<a>{'<b/>' * (count - envelope('<a></a>').count('<'))}</a>")


def with_declarations(size):
    declared = len(re.sub('[ ="]', "", DECLARATIONS))
    body = f'<job:createManagedJob><job xmlns:a="{"u" * (size - declared - len("xmlns:a"))}">{TRUE}</job>'
    return envelope(body + "</job:createManagedJob>")


def consumer(url="http://127.0.0.1/", properties=""):
    end = "</wsa:ReferenceProperties>"
    return creation(str, before=subscription(url).replace(end, properties + end))


def gram5_refusal(request):
    def refusal(gram):
        reply = request(gram5.Client(gram))
        assert reply["status"] != 0
        return reply["gt3-failure-message"]

    return refusal


def with_streams(ann):
    with contextlib.ExitStack() as stack:
        listeners = [stack.enter_context(contextlib.closing(gram5.Listener(ann.file))) for _ in range(9)]
        urls = "".join(f'("{listener.url}/dev/stdout")' for listener in listeners)
        # The callback says which host is the client.
        return ann.try_submit(f"&(executable=/bin/true)(stdout={urls})", listeners[0])


CASES = {
    "xml_bytes": (message(lambda: envelope("<a/>").ljust(4 * M + 1)), "limit of 4M"),
    "xml_nodes": (message(lambda: with_tags(200_001)), "limit of 200,000"),
    # The envelope and its body are two levels.
    "xml_depth": (message(lambda: envelope("<a>" * 31 + "</a>" * 31)), "limit of 32"),
    "xml_attributes": (message(lambda: envelope("<a" + each(' a{0}=""', 101) + "/>")), "limit of 100"),
    "xml_declaration_bytes": (message(lambda: with_declarations(16 * K + 1)), "limit of 16K"),
    "no DTD": (message(lambda: "<!DOCTYPE a>" + envelope("<a/>")), "DTD is not allowed"),
    "anonymous_request_bytes": (fault_of(lambda gram: gram.stranger.post(INDEX, " " * (64 * K + 1))), "64K"),
    "label_bytes of a JobID": (creation(str, before=f"<job:JobID>{'x' * 256}</job:JobID>"), "limit of 255"),
    "xpath_bytes": (fault_of(lambda gram: gram.ann.service(INDEX).query("1" * (4 * K + 1))), "limit of 4K"),
    "properties at once": (
        fault_of(lambda gram: gram.ann.service(FACTORY).properties(*["ce:GLUECE"] * 101)),
        "limit is 100 properties",
    ),
    "subjobs": (creation(lambda: "<job/>" * 1001, root="multiJob"), "limit is 1,000 jobs"),
    "multijob_bytes": (
        creation(lambda: f"<argument>{'x' * (64 * M // 1000)}</argument>" + "<job/>" * 1000, root="multiJob"),
        "limit of 64M",
    ),
    "staged_tasks in a multijob": (
        creation(
            lambda: clean_up("file:///absent") + "<job><count>10000</count></job><job/>", root="multiJob"
        ),
        "10,001 tasks, and the limit is 10,000",
    ),
    "staged_files": (
        creation(lambda: staging("fileStageIn", *[("file:///absent/a", "file:///absent/b")] * 5001)),
        "5,000",
    ),
    "consumer_bytes": (consumer("http://127.0.0.1/".ljust(16 * K + 1, "x")), "16384 bytes"),
    # Its key is one more.
    "consumer_properties": (consumer(properties="<core:a/>" * 16), "16 properties"),
    "gram5_body_bytes": (
        gram5_refusal(
            lambda ann: gram5.fields_in(ann.exchange(b"0" + gram5.frame("/jobmanager", "x" * (64 * K + 1))))
        ),
        "limit of 64K",
    ),
    "live_streams": (gram5_refusal(with_streams), "limit is 8 streams"),
    "jobs_per_submission": (arc_refusal("+" + "(&(executable=a))" * 1001), "limit is 1,000 jobs"),
    "session_path_bytes": (arc_refusal(adl("true", ["x/" * 512 + "x"])), "at most 1024 bytes"),
    "token_bytes": (
        lambda gram: Rest(gram, token="a.b.".ljust(7 * K + 1, "c")).request("GET", "jobs").data.decode(),
        "at most 7K",
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_one_past_a_limit_is_refused_by_name(capped, name):
    refusal, words = CASES[name]
    with capped.grid.refusing():
        assert names_limit(refusal(capped), words)


def test_a_reply_may_have_8m(capped):
    job = capped.create(f"{TRUE}<extensions><htcgrid:a>{'x' * M}</htcgrid:a></extensions>")
    with capped.grid.refusing():
        assert len(job.properties(*["desc:serviceLevelAgreement"] * 7)) == 7
        with pytest.raises(Fault, match="limit of 8M"):
            job.properties(*["desc:serviceLevelAgreement"] * 8)
        with pytest.raises(Fault, match="finds more than 8M"):
            job.query(f"concat({'//htcgrid:a, ' * 8}'x')")


def test_a_job_may_have_100_subscriptions(capped, make_consumer):
    job = capped.create(TRUE + "<types:holdState>Pending</types:holdState>")
    url = make_consumer().url
    with capped.grid.refusing(), contextlib.closing(capped.ann.connect()) as link:
        for _ in range(100):
            job.call(subscription(url), connection=link)
        with pytest.raises(Fault, match="limit.* 100 "):
            job.subscribe(url)


def test_a_chain_may_have_16_certificates(capped):
    credential = capped.ca.issue("Ann")
    while len(credential.chain) < 16:
        credential = credential.proxy()
    with capped.grid.refusing():
        assert Client(capped, credential).request("GET", "/v1/jobs")[0] == 200
        with pytest.raises(Fault, match="1 to 16 certificates"):
            Client(capped, credential.proxy()).create(TRUE)


def test_too_large_a_grid_mapfile_maps_nobody(capped):
    good = capped.grid_map.read_text()
    with capped.grid.refusing():
        try:
            with capped.grid_map.open("a") as file:
                file.truncate(64 * M + 1)
            with pytest.raises(Fault, match="not mapped"):
                capped.create(TRUE)
        finally:
            capped.grid_map.write_text(good)
        assert "grid-mapfile' is larger than the limit of 64M" in capped.grid.log()
        assert capped.ann.request("GET", "/v1/jobs")[0] == 200


def test_a_grid_mapfile_of_the_most_lines_fits_in_memory(capped):
    good = capped.grid_map.read_text()
    with capped.grid.surviving():
        try:
            capped.grid_map.write_text(good.ljust(64 * M, "\n"))
            assert capped.ann.request("GET", "/v1/account")[0] == 200
        finally:
            capped.grid_map.write_text(good)


def test_a_tail_is_of_the_last_16m(capped):
    ann = gram5.Client(capped)
    with capped.grid.surviving(), contextlib.closing(gram5.Listener(ann.file)) as listener:
        # One line of 18M, from three tasks.
        contact = ann.submit(f"&(executable=/usr/bin/head)(arguments=-c {6 * M} /dev/zero)(count=3)")
        ann.await_state(contact, gram5.DONE)
        arguments = f'tag "{contact}" stdout 1 "" "{listener.url}"'
        ann.submit(f"&(executable=/globus-job-get-output-helper)(arguments={arguments})", listener)
        assert listener.last_callback()["status"] == gram5.DONE
        size = len(listener.output())
    assert size == 16 * M


def is_closed(link):
    with contextlib.suppress(ConnectionError):
        return link.recv(1) == b""
    return True


def test_a_client_that_never_shakes_hands_is_dropped(capped):
    with capped.grid.refusing(), contextlib.ExitStack() as stack:
        links = [
            stack.enter_context(socket.create_connection(("127.0.0.1", port), PATIENCE))
            for port in (capped.port, capped.gram_port)
        ]
        assert all(map(is_closed, links))


def test_one_connection_too_many_closes_the_longest_idle():
    """In a home of its own, where no other connection lingers."""
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    with capped_gram() as gram, gram.grid.refusing():
        ann = gram5.Client(gram)
        for port, share, request in (
            (gram.port, 4, b"GET /v1/load HTTP/1.1\r\n\r\n"),
            (gram.gram_port, 8, b"0" + gram5.frame("/jobmanager", "protocol-version: 3\r\n")),
        ):
            with contextlib.ExitStack() as stack:
                links = []
                for number in range(min(1024, most // share) + 1):
                    link = socket.create_connection(("127.0.0.1", port), PATIENCE)
                    # Handshakes are costly, and only these two must not be dropped for want of one.
                    if number < 2:
                        link = ann.tls.wrap_socket(link, server_hostname="localhost")
                    links.append(stack.enter_context(link))
                assert is_closed(links[0])
                links[1].sendall(request)
                assert links[1].recv(4) == b"HTTP"
