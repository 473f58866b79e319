"""`htcgrid farm`."""

import gzip
import json
import random
import re
import shutil
import signal
from pathlib import Path

import pytest

from harness import PATIENCE, ROOT, kill, until

TUTORIAL = Path("/usr/share/doc/hmmer/examples/tutorial")
# Prints its shard between two marks.
MARKED = ["sh", "-c", "printf '<'; cat; printf '}'"]
# Prints half of its shard, and if that starts with line 41 the rest only once a file named "go" exists.
GATED_AT_41 = [
    "sh",
    "-c",
    (
        "read -r first; echo $first; echo $first >> runs; [ $first != 41 ] || { echo $$ > .pid; mv .pid pid; "
        "until [ -e go ]; do sleep 0.05; done; }; cat"
    ),
]


def numbers(count):
    return "".join(f"{number}\n" for number in range(1, count + 1))


def farm(*words):
    return ["farm", "-i", "in", "-o", "out", *words]


def shards(grid, content, *options):
    grid.write({"in": content})
    grid.cli(*farm(*options, "--", *MARKED))
    return [shard[1:] for shard in (grid.work / "out").read_bytes().split(b"}")[:-1]]


def start_gated(grid):
    grid.write({"in": numbers(100)})
    process = grid.start("htcgrid", *farm("--records", 10, "--status", "status", "--", *GATED_AT_41))
    until(lambda: (grid.work / "pid").exists() and len(grid.read("runs").split()) == 10)
    until(lambda: json.loads(grid.read("status"))["records"] == 40 and grid.read("out") == numbers(40))
    return process


def test_pitfall_27_fasta_is_cut_between_records_and_the_shards_add_up(grid):
    dice = random.Random(27)
    records = [
        f">seq{n} a>b\r\n".encode()
        + b"".join(b"ACGT" * dice.randint(1, 30) + b"\r\n" for _ in range(dice.randint(0, 5)))
        for n in range(200)
    ]
    records[50] += b"A" * 3_000_000 + b"\r\n"
    records[0] = b"\r\n" + records[0]
    records[-1] = records[-1].rstrip()
    whole = b"".join(records)
    assert shards(grid, whole) == [b"".join(records[first:][:32]) for first in range(0, 200, 32)]
    by_size = shards(grid, b"\xef\xbb\xbf" + whole, "--size", "4K")
    assert b"".join(by_size) == whole and all(shard.lstrip().startswith(b">seq") for shard in by_size)
    assert [4096 <= len(shard) < 4096 + 700 for shard in by_size[:-1]].count(False) == 1
    assert (
        shards(grid, gzip.compress(whole[:999]) + gzip.compress(whole[999:]) + bytes(99), "--size", "4K")
        == by_size
    )
    assert (
        sorted(path.name for path in grid.work.iterdir()) == ["in", "out"] and grid.json("list")["jobs"] == []
    )


def test_pitfall_27_a_shard_that_is_killed_halfway_is_in_the_output_once(grid):
    process = start_gated(grid)
    kill(int(grid.read("pid")))
    grid.open_gate()
    assert process.wait(PATIENCE) == 0 and grid.read("out") == numbers(100)
    assert json.loads(grid.read("status"))["state"] == "done"


def test_fastq_lines_and_bytes(grid):
    reads = [
        b"@r1\nACGT\n+\n@III\n",
        b"@r2\r\nAC\r\nGT\r\n+r2\r\n+I\r\n@I\r\n\r\n",
        b"@empty\n\n+\n\n",
        b"@r4\nA\n+\nI",
    ]
    assert shards(grid, b"".join(reads), "--records", 1) == reads
    assert shards(grid, b"\xff\x00\n\nb\nc", "--records", 2) == [b"\xff\x00\n\n", b"b\nc"]
    assert shards(grid, b"@a\n@b\n", "--format", "lines", "--records", 1) == [b"@a\n", b"@b\n"]
    assert shards(grid, b">a\rAC\r>b\r", "--records", 1) == [b">a\rAC\r", b">b\r"]
    said = grid.cli(*farm("--", "test", "-e", "in")).stderr.decode()
    assert "is given all of 'in'" in said and "No shard has printed anything" in said
    assert shards(grid, b"") == []
    show = "case $0 in *.fasta) cat $0 -;; esac; echo $HTCGRID_CPUS; echo said >&2"
    result = grid.cli(
        "farm", "-i", "-", "-o", "out", "--cpus", 2, "--", "sh", "-c", show, "{}", input=b">a\nAC\n"
    )
    assert grid.read("out") == ">a\nAC\n2\n" and result.stderr.startswith(b"said\n")


def test_bad_input_is_told_with_its_place_and_is_never_a_success(grid):
    read = b"@r\nACGT\n+\nIIII\n"
    packed = gzip.compress(numbers(100_000).encode())
    for content, words in {
        read + b"@r\nACGT\n+\nIII\n" + read: "in, line 8: the FASTQ record has 4 bases and 3 quality scores",
        read + b"r\nACGT\n+\nIIII\n": "in, line 5: a FASTQ record starts with @",
        read + b"@r\nACGT\n" + read: "in, line 7: the FASTQ record before this has no + line",
        read + b"@r\nACGT\n": "in, line 6: the input ends within a FASTQ record",
        packed[:-4]: "in, after line 100000: the gzip data is cut short",
        packed[:150_000]: "the gzip data is cut short after 150,000 bytes",
        packed[:-8] + bytes(8): "the gzip data is damaged",
        packed + b"junk": "the gzip data is damaged",
        b"\x1f\x8b\x08\x04"
        + bytes(6)
        + b"\x06\x00BC\x02\x00\xff\xff"
        + packed[10:]: "its end mark is missing",
        "text".encode("utf-16"): "iconv -f UTF-16",
    }.items():
        grid.write({"in": content, "out": "precious"})
        assert words in grid.refusal(*farm("--restart", "--records", 10_000, "--", "cat"))
        assert grid.read("out") == "precious"
    grid.write({"in": "sound"})
    assert "overwrite the input" in grid.refusal("farm", "-i", "in", "-o", "./in", "--", "cat")
    with (grid.work / "in").open() as given:
        assert "overwrite the input" in grid.refusal("farm", "-i", "-", "-o", "in", "--", "cat", stdin=given)
    grid.write({"other.failed": "mine"})
    assert "would be overwritten" in grid.refusal("farm", "-i", "in", "-o", "other", "--", "cat")
    assert "must be a plain file" in grid.refusal("farm", "-i", "in", "-o", "/dev/null", "--", "cat")
    assert "no program 'nonesuch'" in grid.refusal(*farm("--", "nonesuch"))


def test_an_input_that_is_found_cut_short_late_can_be_mended(grid):
    text = numbers(1_000_000)
    packed = gzip.compress(text.encode())
    grid.write({"in": packed[:-100]})
    assert "cut short" in grid.refusal(*farm("--records", 5000, "--", "cat"))
    assert (grid.work / "out.farm").exists()
    grid.write({"in": packed})
    grid.cli(*farm("--records", 5000, "--", "cat"))
    assert grid.read("out") == text and grid.sql("select count(*) from job") == "0"


@pytest.mark.parametrize("how", ["kill", "interrupt", "cancel", "lose the gateway"])
def test_the_same_command_resumes(grid, make_grid, how):
    process = start_gated(grid)
    command = farm("--records", 10, "--", *GATED_AT_41)
    assert "another farm is writing" in grid.refusal(*command)
    if how == "cancel":
        grid.cli("cancel", "last")
    else:
        process.send_signal(signal.SIGINT if how == "interrupt" else signal.SIGKILL)
    assert process.wait(PATIENCE) in (1, -9)
    with (grid.work / "out").open("a") as out:
        out.write("half a res")
    home = {}
    if how == "lose the gateway":
        grid.cli("down")
        home = {"HTCGRID_HOME": str(make_grid().up(2).home)}
    elif how != "kill":
        grid.cli("wait", "last", status=1)
    grid.open_gate()
    assert "resuming after 40 records" in grid.cli(*command, env=home).stderr.decode()
    assert grid.read("out") == numbers(100) and not (grid.work / "out.farm").exists()
    assert len(grid.read("runs").split()) == {"kill": 10, "lose the gateway": 16}.get(how, 11)


def test_a_changed_input_or_command_is_noticed(grid):
    kill(start_gated(grid).pid)
    grid.open_gate()
    command = farm("--records", 10, "--", *GATED_AT_41)
    assert "the command or the size of the shards has changed" in grid.refusal(*farm("--", *GATED_AT_41))
    for changed in (numbers(101), numbers(100).replace("12\n", "21\n")):
        grid.write({"in": changed})
        assert "the input has changed" in grid.refusal(*command)
        assert grid.read("out") == numbers(40)
    grid.cli(*command[:1], "--restart", *command[1:])
    assert grid.read("out") == changed and grid.json("list")["jobs"] == []


def test_failed_shards_are_listed_and_saved_and_the_next_run_fills_the_gaps(grid):
    grid.write({"in": numbers(10), "bad": "2\n3\n7\n10\n"})
    picky = 'read -r n; echo $n >> runs; echo $n; if grep -qx $n bad; then echo "not $n" >&2; exit 3; fi'
    command = farm("--records", 1, "--json", "--", "sh", "-c", picky)
    result = grid.cli(*command[:1], "--max-failures", 3, *command[1:], status=1)
    assert "Shard 2 (records 2 to 2) exited with status 3: not 2" in result.stderr.decode()
    assert [failure["shard"] for failure in json.loads(result.stdout)["failures"]] == [2, 3, 7]
    assert (grid.read("out"), grid.read("out.failed")) == ("1\n4\n5\n6\n", "2\n3\n7\n")
    assert grid.read("runs").split().count("2") == 3
    grid.write({"bad": "3\n10\n"})
    grid.cli(*command, status=1)
    assert (grid.read("out"), grid.read("out.failed")) == ("1\n2\n4\n5\n6\n7\n8\n9\n", "3\n10\n")
    assert "overwrite the input" in grid.refusal(
        "farm", "-i", "out.failed", "-o", "out", "--restart", "--", "cat"
    )
    grid.call("cp", "-p", "out", "kept")
    grid.call("sh", "-c", "echo 3 >> out")
    assert "the output has been edited" in grid.refusal(*command)
    grid.call("mv", "kept", "out")
    grid.write({"bad": "", "runs": ""})
    assert json.loads(grid.text(*command))["counts"]["done"] == 10
    assert grid.read("out") == numbers(10) and sorted(grid.read("runs").split()) == ["10", "3"]
    assert [path.name for path in grid.work.glob("out*")] == ["out"]


def test_output_past_its_limit_fails_the_shard(make_grid):
    grid = make_grid(settings='captured_output = "1K"\noverflow_output = "2K"').up(2)
    grid.write({"in": "2000\n9000\n"})
    said = grid.refusal(*farm("--records", 1, "--", "sh", "-c", "head -c $(cat) /dev/zero"), status=1)
    assert "Shard 2 (records 2 to 2)" in said and "passed the limit of 3K" in said
    assert (grid.work / "out").read_bytes() == bytes(2000)


def test_an_input_without_the_end_of_a_record_is_refused_at_4g(grid):
    with (grid.work / "in").open("wb") as file:
        file.truncate(4 * 2**30 + 1)
    assert "limit of 4G" in grid.refusal(*farm("--", "cat"))


@pytest.mark.parametrize(
    "names, sizes",
    [
        ("a/1 a/2 b/1 b/2", [2, 2]),
        ("a a b b c", [2, 2, 1]),
        ("SRR1.7.1 SRR1.7.2 SRR1.8.1 SRR1.8.2", [2, 2]),
        ("SRR1.1 SRR1.2 a/1 b/2", [1, 1, 1, 1]),
        ("a a a a", [2, 2]),
    ],
)
def test_a_shard_never_ends_between_two_mates(grid, names, sizes):
    for record in ("@{} 1:N\nAC\n+\nII\n", ">{}\r\nAC\r\n"):
        found = shards(grid, "".join(map(record.format, names.split())), "--records", 1)
        assert [shard.count(record[0].encode()) for shard in found] == sizes


def test_a_name_that_spans_two_pieces_of_the_input_is_compared_whole(grid):
    first = ">read/1\n" + "A" * (256 * 1024 - 12) + "\n"
    assert len(shards(grid, first + ">read/2\nAC\n", "--records", 1)) == 1


@pytest.mark.parametrize("program", ["blastp", "hmmscan"])
def test_real_searches_equal_a_serial_run_though_the_farm_the_launcher_and_the_server_die(grid, program):
    shutil.copy(TUTORIAL / "globins45.fa", grid.work / "in")
    if program == "blastp":
        grid.call("makeblastdb", "-in", "in", "-dbtype", "prot", "-out", "ref")
        search = "blastp -db ref -outfmt 6"
    else:
        grid.call(
            "sh",
            "-ec",
            (
                f"for one in globins4 fn3; do hmmbuild $one {TUTORIAL}/$one.sto; cat $one >> ref; done;"
                " hmmpress ref"
            ),
        )
        search = "hmmscan -o /dev/null --tblout /dev/stdout ref -"

    def hits(text):
        return [line.split() for line in text.splitlines() if not line.startswith("#")]

    serial = hits(grid.call("sh", "-c", f"{search} < in").stdout.decode())
    # Each shard takes a ticket, so that the faults come at known points.
    ticketed = (
        f"until mv tickets/$(ls tickets | head -1) used/ 2> /dev/null; do sleep 0.05; done; exec {search}"
    )
    command = farm(
        "--records", 4, "--", "sh", "-c", ticketed.replace("ls tickets", "{ ls tickets; echo none; }")
    )
    grid.write({"used/none": "", "tickets/0": ""})
    process = grid.start("htcgrid", *command)
    for number, victim in enumerate(("farm", "launcher", "server", "database")):
        grid.write({f"tickets/{number}{letter}": "" for letter in "ab"})
        until(lambda: not list(grid.work.glob("tickets/*")))
        kill(process.pid if victim == "farm" else grid.pid(victim))
        if victim == "farm":
            process = grid.start("htcgrid", *command)
    grid.write({f"tickets/last{number}": "" for number in range(30)})
    assert process.wait(PATIENCE) == 0
    assert hits(grid.read("out")) == serial and len(serial) >= 45


def test_the_blast_example_works(grid):
    assert re.search(rb"The same [\d,]+ hits", grid.call(ROOT / "examples/blast/run", "search").stdout)
