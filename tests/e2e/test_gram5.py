"""The GRAM5 endpoint, as a library's user or a broken client meets it."""

import contextlib
import socket
import ssl

import pytest

from gram5 import ACTIVE, DONE, FAILED, PENDING, SUSPENDED, UNSUBMITTED, Client, Listener, fields_in, frame
from harness import PATIENCE, kill, until
from pki import HOUR, Authority
from soap import ME

GATED = '(executable=/bin/sh)(arguments=-c "echo one; until [ -e go ]; do sleep 0.05; done; echo two")'
TRUE = "&(executable=/bin/true)"


@pytest.fixture
def ann(gram):
    return Client(gram)


@pytest.fixture
def listen():
    with contextlib.ExitStack() as stack:
        yield lambda client: stack.enter_context(contextlib.closing(Listener(client.file)))


def bob_on_anns_account(gram):
    gram.grid_map.write_text(gram.grid_map.read_text().replace("nobody", ME))
    return Client(gram, gram.ca.issue("Bob").proxy())


def streamed(listener):
    return f'(stdout="{listener.url}/dev/stdout")(stderr="{listener.url}/dev/stderr")'


def test_callbacks_follow_the_mask_and_the_end_comes_after_the_output(gram, listen):
    for version in (ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3):
        ann = Client(gram, version=version)
        everything, only_end = listen(ann), listen(ann)
        job = '&(executable=/bin/sh)(arguments=-c "echo $HTCGRID_TASK_INDEX; echo e >&2; exit 3")(count=20)'
        contact = ann.submit(job + streamed(everything), everything)
        last = everything.last_callback()
        assert (last["job-manager-url"], last["exit-code"], everything.heard[-1][0]) == (contact, "3", "/")
        assert everything.states() == [PENDING, ACTIVE, DONE]
        assert everything.output().split() == [b"%d" % index for index in range(1, 21)]
        assert everything.output("stderr") == b"e\n" * 20
        ann.submit(TRUE, only_end, DONE | FAILED)
        assert only_end.last_callback() and only_end.states() == [DONE]


def test_contacts_callbacks_and_output_outlive_the_server_and_the_database(gram, ann, listen):
    listener = listen(ann)
    contact = ann.submit("&" + GATED + streamed(listener), listener)
    position = "select max(byte_offset) from forwarded_stream"
    until(lambda: listener.output() == b"one\n" and gram.grid.sql(position) == "1")
    for role in ("server", "database"):
        kill(gram.grid.pid(role))
    gram.grid.open_gate()
    assert listener.last_callback()["status"] == DONE
    assert listener.output() == b"one\ntwo\n"
    assert ann.ask(contact, "status") == (DONE, 0, 0)
    assert gram.grid.reasons(1) == [[None]]


def test_a_client_that_may_have_had_a_piece_twice_is_not_told_that_all_is_well(gram, ann, listen):
    listener = listen(ann)
    listener.answers_output.clear()
    ann.submit("&" + GATED + streamed(listener), listener)
    until(listener.output)
    kill(gram.grid.pid("server"))
    listener.answers_output.set()
    gram.grid.open_gate()
    last = listener.last_callback()
    assert last["status"] == FAILED and "may have come twice" in last["gt3-failure-message"]
    assert gram.grid.text("cat", 1) == "one\ntwo\n"


def test_register_unregister_restart_and_stdio_update(gram, ann, listen):
    first, second, third, fourth = (listen(ann) for _ in range(4))
    contact = ann.submit("&" + GATED + streamed(first), first)
    until(lambda: first.states() == [PENDING, ACTIVE] and first.output())
    assert ann.ask(contact, f"unregister {first.url}/") == (ACTIVE, 0, 0)
    assert ann.ask(contact, f"unregister {first.url}/")[1] == 78
    assert ann.ask(contact, f"register 1048575 {second.url}/") == (ACTIVE, 0, 0)
    assert ann.ask(contact, f"signal 7 &{streamed(third)}(stdout_position=0)") == (ACTIVE, 0, 0)
    gram.grid.open_gate()
    assert second.last_callback() and second.states() == [ACTIVE, DONE]
    assert (first.states(), first.output(), third.output()) == ([PENDING, ACTIVE], b"one\n", b"one\ntwo\n")
    assert [ann.ask(contact, f"signal 8 {sizes}")[1] for sizes in ("8 0", "-1 0", "7 0")] == [0, 0, 129]

    until(lambda: gram.grid.sql("select count(*) from credential") == "0")
    assert ann.submit(f'&(restart="{contact}"){streamed(fourth)}', fourth) == contact
    assert fourth.last_callback()["status"] == DONE and fourth.output() == b"one\ntwo\n"
    assert ann.try_submit(f'&(restart="{contact}")(count=2)')["status"] == 140
    assert len(gram.grid.json("list")["jobs"]) == 1


def test_two_phase_commit(gram, ann, listen):
    listener, late = listen(ann), listen(ann)
    contact = ann.submit(TRUE + "(two_phase=600)", listener, status=110)
    assert ann.ask(contact, "signal 6 600") == (UNSUBMITTED, 0, 0)
    assert ann.ask(contact, "signal 3")[1] == 94
    assert gram.grid.counts(1) == {"held": 1} and not listener.heard
    assert ann.ask(contact, "signal 5 commit")[1] == 0
    assert listener.last_callback() and listener.states() == [PENDING, ACTIVE, DONE]
    assert ann.ask(contact, "signal 10 commit") == (DONE, 0, 0)

    contact = ann.submit("&(executable=/bin/touch)(arguments=ran)(two_phase=1)", late, status=110)
    assert (late.last_callback()["failure-code"], ann.ask(contact, "signal 5 commit")[1]) == (111, 156)
    assert UNSUBMITTED not in late.states() and not (gram.work / "ran").exists()


def test_signals_and_bad_queries(make_gram, listen):
    ann = Client(make_gram(1))
    listener = listen(ann)
    running, waiting = ann.submit("&" + GATED, listener), ann.submit(TRUE)
    ann.await_state(running, ACTIVE)
    assert [ann.ask(waiting, f"signal {number}")[:2] for number in (2, 3)] == [(SUSPENDED, 0), (PENDING, 0)]
    bad = {
        "signal 2": 94,
        "signal 4 1": 27,
        "signal 99": 108,
        "dance": 92,
        "register x": 92,
        "register 1 ftp://a": 77,
    }
    assert {query: ann.ask(running, query) for query in bad} == {
        query: (FAILED, bad[query], 0) for query in bad
    }
    assert ann.ask(running, "signal 9") == (ACTIVE, 0, 0)
    assert ann.ask(running, "signal 1") == (FAILED, 0, 8)
    assert listener.last_callback()["failure-code"] == 8
    ann.await_state(waiting, DONE)
    assert ann.ask(waiting, "cancel") == (DONE, 0, 0)


def test_a_key_is_sealed_is_one_users_alone_and_goes_with_the_job(gram, ann):
    show = (
        '&(executable=/bin/sh)(arguments=-c "cp $X509_USER_PROXY .$0; mv .$0 $0; until [ -e go ]; do sleep'
        ' 0.05; done" {})'
    )
    contact = ann.submit(show.format("ann"))
    bob_on_anns_account(gram).submit(show.format("bob"))
    until(lambda: all((gram.work / name).exists() for name in ("ann", "bob")))
    keys = [
        (gram.work / name).read_text().split("RSA PRIVATE KEY-----")[1].split()[1] for name in ("ann", "bob")
    ]
    assert keys[0] != keys[1]
    dump = gram.grid.call("pg_dump", gram.grid.database()).stdout.decode()
    assert not any(form in dump for key in keys for form in (key, key.encode().hex()))
    assert gram.grid.sql("select count(*) from credential") == "2"
    gram.grid.open_gate()
    ann.await_state(contact, DONE)
    until(lambda: gram.grid.sql("select count(*) from credential") == "0")


def test_nobody_else_gets_at_a_job_or_its_output(gram, ann, listen):
    bob = bob_on_anns_account(gram)
    thief = listen(bob)
    contact = ann.submit("&" + GATED + streamed(thief), thief)
    for query in ("status", "cancel", "renew", f"register 15 {thief.url}/"):
        assert bob.ask(contact, query) == (0, 156, 0)
    fetch = (
        f'&(executable=/usr/bin/globus-job-get-output-helper)(arguments=t "{contact}" stdout no no'
        f' "{thief.url}")'
    )
    assert [bob.try_submit(rsl)["status"] for rsl in (fetch, f'&(restart="{contact}")')] == [156, 121]
    until(lambda: "certificate is for '/O=Grid/CN=Bob'" in gram.grid.log())
    assert not thief.heard and ann.ask(contact, "status")[0] in (PENDING, ACTIVE)


def test_strangers_and_bad_delegations_are_refused_with_the_reason(gram, ann):
    user = gram.ca.issue("Ann")
    strangers = {
        "not mapped": gram.ca.issue("Eve").proxy(),
        "is limited": user.proxy(rights="limited"),
        "expired": user.proxy(life=-HOUR),
        "untrusted": Authority("Other CA").issue("Ann").proxy(),
    }
    for reason, credential in strangers.items():
        reply = Client(gram, credential).try_submit(TRUE)
        assert reply["status"] == 7 and reason in reply["gt3-failure-message"]
        assert b" 403 " in Client(gram, credential).exchange(b"0" + frame("ping/jobmanager", ""))
    assert ann.try_submit(TRUE, signer=gram.ca.issue("Bob"))["status"] == 157
    assert ann.try_submit(TRUE, rights="independent")["status"] == 157
    assert [ann.try_submit(TRUE, target=f"/jobmanager@{name}")["status"] for name in ("nobody", "spare")] == [
        7,
        7,
    ]
    undelegated = frame("/jobmanager", f'protocol-version: 2\r\nrsl: "{TRUE}"\r\n')
    assert fields_in(ann.exchange(b"0" + undelegated))["status"] == 29
    assert gram.grid.json("list")["jobs"] == []


def test_broken_and_silent_clients_harm_nobody(gram, ann, listen):
    with contextlib.ExitStack() as stack:
        for opening in (b"", b"\0\0\1\0\x16\3\1", b"\xff" * 4, b"GET / HTTP/1.0\r\n\r\n", b"\x16\3\1\0\2no"):
            stack.enter_context(socket.create_connection(("127.0.0.1", gram.gram_port), PATIENCE)).sendall(
                opening
            )
        for opening in (b"D", b"0POST /jobmanager HTTP/1.1\r\n"):
            stack.enter_context(ann.connect()).sendall(opening)
        for request, code, words in (
            (b"GET / HTTP/1.1\r\n\r\n", 10, "only GRAM5"),
            (b"0" + frame("/jobmanager", "x" * 100_000), 10, "limit of 64K"),
            (b"0POST /" + b"x" * 9000, 10, "limit of 8K"),
            (b"0" + frame("/jobmanager", 'protocol-version: 2\r\nrsl: "open'), 91, "never closed"),
            (b"0" + frame("/jobmanager", "protocol-version: 3\r\n"), 49, "version 2"),
            (b"0" + frame("/jobmanager-odd", "protocol-version: 2\r\n"), 93, "use jobmanager"),
            (b"0" + frame("/jobmanager", 'protocol-version: 2\r\nrsl: "&(a=)"\r\n'), 48, "line 1, column 5"),
        ):
            reply = fields_in(ann.exchange(request))
            assert reply["status"] == code and words in reply["gt3-failure-message"]
        gone, listener = Listener(ann.file), listen(ann)
        abandoned = ann.submit("&" + GATED + streamed(gone), gone)
        until(gone.output)
        gone.close()
        gram.grid.open_gate()
        ann.submit("&" + GATED + streamed(listener), listener)
        assert listener.last_callback()["status"] == DONE and listener.output() == b"one\ntwo\n"
    ann.await_state(abandoned, DONE)
    assert gram.grid.text("cat", 1) == "one\ntwo\n"


def test_output_that_cannot_be_sent_fails_the_last_callback_and_is_kept(make_gram, listen):
    gram = make_gram(settings="[grid]\nnotify_attempts = 2")
    ann = Client(gram)
    listener = listen(ann)
    listener.refuses_output = True
    ann.submit("&(executable=/bin/echo)(arguments=kept)" + streamed(listener), listener)
    last = listener.last_callback()
    assert (last["status"], last["failure-code"]) == (FAILED, 73) and "500" in last["gt3-failure-message"]
    assert gram.grid.text("cat", 1) == "kept\n"


def test_output_for_a_url_that_fails_is_kept(gram, ann, listen):
    listener = listen(ann)
    ann.submit(f"&(executable=/bin/echo)(arguments=kept)(stdout=(/dev/null/a)({gram.grid.work}/b))", listener)
    assert listener.last_callback()["status"] == FAILED and gram.grid.text("cat", "1.1") == "kept\n"


def test_only_the_address_that_asked_is_called(gram, ann, listen):
    listener = listen(ann)
    listener.url = listener.url.replace("localhost", "127.0.0.2")
    ann.submit(TRUE, listener)
    assert listener.last_callback()["status"] == DONE
