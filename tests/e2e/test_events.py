"""The seg: its stream of events, its log files, and notifications."""

import collections
import json
import random
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from cryptography import x509

from harness import GATED, kill, stopped, until
from pki import Authority
from soap import Client, Fault, clean_up, shell, staging, subscription, text

TRUE = "<executable>/bin/true</executable>"


def seg(grid, *arguments):
    return grid.call("htcgrid-seg", "--once", *arguments).stdout.decode().splitlines()


def logged(directory):
    return "".join(path.read_text() for path in sorted(directory.glob("2*"))).splitlines()


def changes(lines):
    return [line.split(";", 2)[2] for line in lines]


def without_repeats(states):
    return [state for state, before in zip(states, [None, *states]) if state != before]


def test_the_seg_prints_globus_lines_or_json_from_a_given_time(grid):
    began = int(time.time())
    grid.cli("run", "--", "true")
    grid.cli("run", "--", "sh", "-c", "exit 3", status=3)
    grid.cli("run", "--array", "4-6%1", "--", "sh", "-c", "exit {}", status=1)
    grid.cli("cancel", grid.submit("--hold", "--", "true"))
    grid.cli("run", "--time", "100ms", "--", "sleep", "99", status=None)
    lines = seg(grid, "-t", began)
    assert all(line.startswith("001;") and began <= int(line.split(";")[1]) <= time.time() for line in lines)
    assert (
        changes(lines)
        == "1;1;0 1;2;0 1;8;0 2;1;0 2;2;0 2;8;3 3;1;0 3;2;0 3;8;6 4;1;0 4;4;8 5;1;0 5;2;0 5;4;17".split()
    )
    of_tasks = changes(seg(grid, "--since", "1h", "--tasks"))
    assert [one for one in of_tasks if one.startswith("3.5")] == ["3.5;1;0", "3.5;2;0", "3.5;8;5"]
    events = [json.loads(line) for line in seg(grid, "-t", 0, "--json")]
    assert [
        (one["tasks"]["first"], one["exit_code"])
        for one in events
        if one["job"] == 3 and one["tasks"] and one["reason"]
    ] == [(4, 4), (5, 5), (6, 6)]
    assert seg(grid) == seg(grid, "-t", int(time.time()) + 1) == []
    grid.sql("update event set at = at - interval '2 hours' where job_id < 5")
    assert changes(seg(grid, "-t", "1h")) == ["5;1;0", "5;2;0", "5;4;17"]


def test_a_slow_transaction_is_neither_waited_for_nor_missed(make_grid):
    grid = make_grid().up(0)
    log = grid.work / "log"
    slow = grid.start(
        "psql", grid.database(), "-XAtq", stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1
    )
    slow.stdin.write("begin; insert into event (job_id, state) values (77, 'running') returning seq;\n")
    assert slow.stdout.readline() == "1\n"
    seg(grid, "-d", log)
    grid.sql("insert into event (job_id, state) select 88, 'ready' from generate_series(1, 5000)")
    seg(grid, "-d", log)
    assert changes(logged(log)) == 5000 * ["88;1;0"]
    slow.communicate("commit;\n")
    seg(grid, "-d", log)
    assert changes(logged(log)[5000:]) == ["77;2;0"]

    # A crash in the middle of a line.
    [day] = log.glob("2*")
    whole = day.read_bytes()
    day.write_bytes(whole[:-5])
    seg(grid, "-d", log)
    assert day.read_bytes() == whole


def test_kills_lose_no_event_or_notification_while_32_writers_commit_out_of_order(gram, make_consumer):
    grid, consumer, log = gram.grid, make_consumer(), gram.work / "log"
    # Each transaction dawdles between numbering its events and committing them.
    grid.sql(
        "create function dawdle() returns trigger language plpgsql as "
        "$$ begin perform pg_sleep(random() / 50); return null; end $$;"
        "create trigger dawdle after insert on event for each statement execute function dawdle()"
    )
    seg(grid, "--json", "-d", log)
    files = staging("fileStageIn", ("file:///etc/passwd", f"file://{gram.work}/in")) + clean_up(
        f"file://{gram.work}/none"
    )

    def persist(work):
        def attempt():
            try:
                return [work()]
            except OSError:
                return None

        return until(attempt)[0]

    def write(writer):
        dice = random.Random(writer)
        for turn in range(3):
            name = f"{writer}.{turn}"
            fields = "<types:holdState>Pending</types:holdState>" + shell(f"exit {dice.randrange(2)}") + files
            job = persist(
                lambda: gram.create(
                    fields, f"<job:JobID>{name}</job:JobID>" + subscription(consumer.url, name)
                )
            )
            until(lambda: "Pending-Hold" in consumer.states(name))
            persist(job.release)

    with ThreadPoolExecutor(32) as pool:
        writers = pool.map(write, range(32))
        for progress in (30, 150, 300, 450):
            follower = grid.start("htcgrid-seg", "--json", "-d", log)
            until(lambda: len(consumer.messages) >= progress)
            kill(grid.pid("server"))
            kill(follower.pid)
        list(writers)
    for name in (f"{writer}.{turn}" for writer in range(32) for turn in range(3)):
        assert without_repeats(consumer.await_end(name)) == [
            "StageIn",
            "Pending-Hold",
            "Pending",
            "Active",
            "CleanUp",
            "Done",
        ]

    assert len(grid.json("list")["jobs"]) == 96
    seg(grid, "--json", "-d", log)
    stream = [(event["job"], event["seq"]) for event in map(json.loads, logged(log))]
    stored = [
        tuple(map(int, row.split("|")))
        for row in grid.sql("select job_id, seq from event order by 1, 2").split()
    ]
    assert sorted(stream, key=lambda event: event[0]) == stored
    assert [seq for _, seq in stream] != sorted(seq for _, seq in stream), "no commit was out of order"


def test_states_that_pass_while_the_server_is_away_are_all_told(gram, make_consumer):
    grid, consumer = gram.grid, make_consumer()
    _, address = grid.dispatcher()
    grid.launcher(grid.ticket("--dispatcher", address), "--slots", 1)
    grid.await_launchers(2)
    fields = (
        shell(GATED[-1])
        + "<queue>manual</queue>"
        + staging("fileStageOut", ("file:///etc/passwd", f"file://{gram.work}/out"))
        + clean_up(f"file://{gram.work}/out")
    )
    gram.create(fields, subscription(consumer.url))
    until(lambda: "Active" in consumer.states())
    server = grid.pid("server")
    with stopped(server):
        grid.open_gate()
        until(lambda: grid.sql("select ended_at from job"))
        kill(server)
    assert without_repeats(consumer.await_end()) == ["Pending", "Active", "StageOut", "CleanUp", "Done"]


def test_dead_subscribers_delay_nobody_and_are_given_up(make_gram, make_consumer):
    gram = make_gram(settings="[grid]\nnotify_attempts = 3")
    healthy, sick, dead = make_consumer(), make_consumer(refusals=2), make_consumer(refusals=999)
    with socket.create_server(("127.0.0.1", 0), backlog=100) as deaf:
        job = gram.create("<types:holdState>Pending</types:holdState>" + TRUE)
        for number in range(60):
            job.subscribe(f"http://127.0.0.1:{deaf.getsockname()[1]}/", number)
        job.subscribe(healthy.url)
        job.release()
        assert healthy.await_end() == ["Pending-Hold", "Pending", "Active", "Done"]
        assert gram.grid.sql("select max(failures) from subscription") == "0", "it waited for a timeout"
    gram.create(TRUE, subscription(sick.url)).subscribe(dead.url)
    assert sick.await_end() == ["Pending", "Active", "Done"]
    until(
        lambda: f"gave up notifying '{dead.url}' after 3 attempts: it answers with HTTP status 500"
        in gram.grid.log()
    )
    assert dead.calls == 3


def test_a_subscription_can_be_paused_and_ended(gram, make_consumer):
    consumer = make_consumer()
    job = gram.create("<types:holdState>Pending</types:holdState>" + TRUE)
    paused, destroyed, expired, _ = (
        job.subscribe(consumer.url, name) for name in ("paused", "destroyed", "expired", "kept")
    )
    until(lambda: len(consumer.messages) == 4)
    assert paused["wsnt:ConsumerReference"] == consumer.url + "paused"
    paused.call("<wsnt:PauseSubscription/>")
    destroyed.destroy()
    expired.end_at("2001-01-01T00:00:00Z")
    until(lambda: gram.grid.sql("select count(*) from subscription") == "2")
    job.release()
    whole = consumer.await_end("kept")
    assert collections.Counter(map(len, map(consumer.states, ("paused", "destroyed", "expired")))) == {1: 3}
    paused.call("<wsnt:ResumeSubscription/>")
    assert consumer.await_end("paused") == whole
    assert (
        job.call("<wsnt:GetCurrentMessage><wsnt:Topic>types:state</wsnt:Topic></wsnt:GetCurrentMessage>")[0][
            0
        ].text
        == "Done"
    )
    with pytest.raises(Fault, match="TopicNotSupportedFault"):
        job.call(subscription(consumer.url).replace("types:state", "types:exitCode"))


@pytest.mark.parametrize("allowed", [False, True])
def test_callbacks_go_only_to_the_asking_address_unless_others_are_allowed(make_gram, make_consumer, allowed):
    gram = make_gram(settings='[grid]\ncallbacks = ["127.0.0.2/31"]' * allowed)
    first, second = make_consumer(), make_consumer(address="127.0.0.2")
    job = gram.create(TRUE)
    from_second = job.seen_by(Client(gram, gram.ann.credential, source="127.0.0.2"))
    for asker, url in (
        (from_second, first.url),
        (from_second, first.url.replace("127.0.0.1", "localhost")),
        (job, "file:///etc/passwd"),
    ):
        with pytest.raises(Fault, match="SubscribeCreationFailedFault"):
            asker.subscribe(url)
    from_second.subscribe(second.url, "own")
    second.await_end("own")
    if allowed:
        gram.create(TRUE, subscription(second.url))
        second.await_end()
    else:
        with pytest.raises(Fault, match="calls back only 127.0.0.1"):
            gram.create(TRUE, subscription(second.url))
        assert len(gram.grid.json("list")["jobs"]) == 1 and second.states() == []
    assert first.calls == 0


def test_an_untrusted_consumer_is_told_nothing(gram, make_consumer):
    consumer = make_consumer(Authority("Rogue CA").host().save(gram.work / "rogue.pem"), gram.authorities)
    gram.create(TRUE, subscription(consumer.url))
    until(lambda: "untrusted" in gram.grid.log())
    assert consumer.calls == 0


def test_a_purge_costs_no_notification_and_changes_no_multijobs_result(gram, make_consumer):
    consumer = make_consumer(refusals=999)
    job = gram.create(shell("exit 3"), subscription(consumer.url))
    multi = gram.create(f"<job><executable>/nope</executable></job><job>{TRUE}</job>", root="multiJob")
    gram.grid.cli("wait", 1, 2, 3, status=1)
    gram.grid.cli("purge", 1, 2)
    consumer.refusals = 0
    assert consumer.await_end() == ["Pending", "Active", "Done"]
    assert text(consumer.messages[-1], "//types:exitCode") == "3"
    assert job.is_gone() and "/nope" in multi.fault()["Description"]
    gram.grid.cli("purge", 3)
    assert multi.is_gone()


def test_a_consumer_may_show_a_certificate_that_is_meant_for_clients(gram, make_consumer):
    personal = gram.ca.issue("Ann", x509.ExtendedKeyUsage([x509.OID_CLIENT_AUTH])).proxy()
    consumer = make_consumer(personal.save(gram.work / "personal.pem"), gram.authorities)
    gram.create(TRUE, subscription(consumer.url))
    assert consumer.await_end()[-1] == "Done"
