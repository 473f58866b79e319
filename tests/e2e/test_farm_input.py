"""How `htcgrid farm` reads its input and cuts it into shards."""

import gzip
import random
import subprocess

import pytest

from test_farm import farm, numbers

# Prints its shard between two marks.
MARKED = ["sh", "-c", "printf '<'; cat; printf '}'"]


def shards(grid, content, *options):
    grid.write({"in": content})
    grid.cli(*farm(*options, "--", *MARKED))
    return [shard[1:] for shard in (grid.work / "out").read_bytes().split(b"}")[:-1]]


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
    assert sorted(path.name for path in grid.work.iterdir()) == ["in", "out"]


def test_fastq_lines_and_bytes(grid):
    reads = [
        b"@r1\nACGT\n+\n@III\n",
        b"@r2\r\nAC\r\nGT\r\n+r2\r\n+I\r\n@I\r\n\r\n",
        b"@empty\n\n+\n\n",
        b"@r4\nA\n+\nI",
    ]
    assert shards(grid, b"".join(reads), "--records", 1) == reads
    assert shards(grid, b"\xff\x00\n\nb\nc", "--records", 2, "--format", "lines") == [
        b"\xff\x00\n\n",
        b"b\nc",
    ]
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


def test_an_input_without_the_end_of_a_record_is_refused_at_4g(grid):
    with (grid.work / "in").open("wb") as file:
        file.truncate(4 * 2**30 + 1)
    assert "limit of 4G" in grid.refusal(*farm("--format", "lines", "--", "cat"))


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


@pytest.mark.parametrize("tool", ["gzip", "bzip2", "xz", "zstd", "pzstd"])
def test_a_compressed_input_is_read_whole_or_refused(grid, tool):
    def packed(text):
        return subprocess.run([tool, "-c"], input=text, capture_output=True, check=True).stdout

    text = random.Random(1).randbytes(400_000).hex("\n", 20).encode()
    first, second = packed(text[:500_001]), packed(text[500_001:])
    assert b"".join(shards(grid, first + second, "--size", "300K")) == text
    assert shards(grid, packed(b"")) == []
    grid.cli("farm", "-i", "-", "-o", "out", "--size", "300K", "--", "cat", input=first + second)
    assert (grid.work / "out").read_bytes() == text
    flipped = bytearray(second)
    flipped[len(second) // 2] ^= 1
    for damaged in (second[:-1], second[:-9], second[:20], second[:2], bytes(flipped), b"x" + second[1:]):
        grid.write({"in": first + damaged})
        said = grid.refusal(*farm("--restart", "--size", "300K", "--", "cat"))
        assert "cut short" in said or "damaged" in said


@pytest.mark.parametrize(
    "name, content, cause",
    [
        ("in", "My proteins\n>a\nMKV\nLLA\n", "it has FASTA records, but does not begin with one"),
        ("in", "run 7\r\n@a\r\nAC\r\n+\r\nII\r\n", "it has FASTQ records, but does not begin with one"),
        ("in.fa", "ACGT\nACGT\n", "named like FASTA"),
        ("in.bam", gzip.compress(b"BAM\1\0\0\0\0", mtime=0), "it is not text"),
        ("in", "LOCUS       X 4 bp\nORIGIN\n 1 acgt\n//\n", "several lines"),
        ("in.sdf", "water\n\n\n  0  0\nM  END\n$$$$\n", "several lines"),
        ("in", '[\n{"a": 1}\n]\n', "JSON"),
    ],
)
def test_an_input_of_unclear_format_is_refused_until_the_format_is_given(grid, name, content, cause):
    grid.write({name: content})
    said = grid.refusal("farm", "-i", name, "-o", "out", "--", "cat")
    assert cause in said and "--format" in said and not (grid.work / "out").exists()
    grid.cli("farm", "-i", name, "-o", "out", "--format", "lines", "--", "cat")


def test_a_row_of_a_table_may_have_several_lines(grid):
    rows = [b'a,"one\r\n""two""\r\nthree"\r\n', b'5" disk;x\r\n', b'"b";"\n"\n', b"c"]
    assert shards(grid, b"".join(rows), "--format", "csv", "--records", 1) == rows


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("size", ["20K", "200K"])
def test_a_header_goes_to_each_shard_and_once_to_the_output(grid, pack, size):
    table = "# note\tx\nid\tsquare\n" + "".join(f"{n}\t{n * n}\n" for n in range(40_000))
    grid.write({"in": pack(b"\xef\xbb\xbf" + table.encode()), "plain": table})
    for script in ("cat", "cat {}", "cut -f2", "tail -n +3", "awk 'NR <= 2 || $1 > 39990'"):
        grid.cli(*farm("--header", 2, "--size", size, "--shell", script))
        assert (
            grid.read("out").encode() == grid.call("sh", "-c", script.replace("{}", "") + " < plain").stdout
        )


@pytest.mark.parametrize(
    "script, output",
    [
        ("tail -n +2", "a\na\na\n"),
        ("wc -l", "2\n2\n2\n"),
        ("echo renamed; tail -n +2", "renamed\na\na\na\n"),
        ("echo '# tool v1'; echo renamed; tail -n +2", "# tool v1\nrenamed\na\na\na\n"),
        ("sed '1a ----'", "kind\n----\na\na\na\n"),
        ("grep -c b; true", "0\n0\n0\n"),
        ("echo count; grep -c b; true", "count\n0\n0\n0\n"),
        ("echo kind; echo -0.0", "kind\n-0.0\n-0.0\n-0.0\n"),
        ("echo", "\n\n\n"),
        ("echo 2020; tail -n +2", "2020\na\n" * 3),
        ("tr '\\n' '\\r'", "kind\ra\ra\ra\r"),
    ],
)
def test_results_that_begin_alike_lose_only_what_is_a_header(grid, script, output):
    grid.write({"in": "kind\na\na\na\n"})
    grid.cli(*farm("--header", 1, "--records", 1, "--shell", script))
    assert (grid.work / "out").read_bytes() == output.encode() and len(grid.json("list")["jobs"]) == 1


@pytest.mark.parametrize(
    "script",
    [
        "head -c -1",
        "sed 1s/n/renamed/ | head -c -1",
        r"sed 's/$/\r/' | head -c -2",
        r"tail -n +2 | head -c -1",
        r"awk 'NR == 1 || $1 == 4 || $1 == 8' | head -c -1",
        r"awk '$1 == 1 || $1 == 4 || $1 == 8' | head -c -1",
        r"""awk 'NR > 1 { printf "\n%s", $0 }'""",
    ],
)
def test_tables_without_a_final_line_break_are_joined_as_one_run_would_print_them(grid, script):
    grid.write({"in": "n\n" + "".join(f"{n}\n" for n in range(9))})
    grid.cli(*farm("--header", 1, "--records", 3, "--shell", script))
    assert (grid.work / "out").read_bytes() == grid.call("sh", "-c", f"cat in | {script}").stdout


def test_the_last_result_gets_no_line_break_when_it_fills_a_gap(grid):
    grid.write({"in": "n\n1\n2\n3\n4\n"})
    command = farm("--header", 1, "--records", 2, "--shell", "test -e go && head -c -1")
    grid.cli(*command, status=1)
    grid.write({"go": ""})
    grid.cli(*command)
    assert grid.read("out") == "n\n1\n2\n3\n4"


@pytest.mark.parametrize("end", [b"\0x", b"\xe3\xff"])
def test_binary_results_get_no_line_break(grid, end):
    grid.write({"in": "n\na\nb\n", "end": end})
    grid.cli(*farm("--header", 1, "--records", 1, "--shell", "cat - end"))
    assert (grid.work / "out").read_bytes() == b"n\na\n" + end + b"b\n" + end


@pytest.mark.parametrize("lines, output", [(0, "a\na\n"), (1, "a\n")])
def test_the_user_is_asked_about_the_header_of_a_program_that_fails_without_rows(grid, lines, output):
    grid.write({"in": "kind\na\na\n"})
    command = farm("--header", 1, "--records", 1, "--shell", "grep a")
    assert "--output-header 1 if that is a header" in grid.refusal(*command)
    grid.cli(*command, "--output-header", lines)
    assert grid.read("out") == output


@pytest.mark.parametrize("header", ["renamed", "id", "land,2020"])
def test_the_user_is_asked_about_a_header_that_is_printed_only_with_the_first_row(grid, header):
    grid.write({"in": "kind\nvalid\nb\nc\n"})
    command = farm("--header", 1, "--records", 1, "--shell", f"sed '1d; 2i {header}'")
    assert "--output-header 1 if that is a header" in grid.refusal(*command)
    grid.cli(*command, "--output-header", 1)
    assert grid.read("out") == f"{header}\nvalid\nb\nc\n"


def test_the_user_is_asked_about_the_inputs_header_below_a_line_that_varies(grid):
    grid.write({"in": "kind\na\nb\n"})
    command = farm("--header", 1, "--records", 1, "--shell", "echo run $HTCGRID_TASK_INDEX; cat")
    assert "--output-header 2 if that is a header" in grid.refusal(*command)
    grid.cli(*command, "--output-header", 2)
    assert grid.read("out") == "run 1\nkind\na\nb\n"


@pytest.mark.parametrize("empty", ["\n", "\r\n", ",,\n"])
def test_an_empty_row_above_a_header_is_not_taken_for_the_header(grid, empty):
    grid.write({"in": empty + "kind\na\nb\n"})
    assert "begins with an empty row" in grid.refusal(*farm("--header", 1, "--", "cat"))
    grid.cli(*farm("--header", 2, "--records", 1, "--shell", "tail -n +3"))
    assert grid.read("out") == "a\nb\n"


def test_a_value_that_begins_two_results_and_recurs_is_no_header(grid):
    grid.write({"in": "kind\nyes\nno\nyes\nyes\nno\nno\n"})
    grid.cli(*farm("--header", 1, "--records", 3, "--shell", "tail -n +2"))
    assert grid.read("out") == "yes\nno\nyes\nyes\nno\nno\n"


def test_a_sum_that_is_0_at_first_is_no_header(grid):
    grid.write({"in": "n\n0\n0\n5\n"})
    sum_of_rows = "awk 'NR > 1 { sum += $1 } END { print sum + 0 }'"
    grid.cli(*farm("--header", 1, "--records", 1, "--shell", sum_of_rows))
    assert grid.read("out") == "0\n0\n5\n"


@pytest.mark.parametrize("title, lines", [("", 0), ("kind,count\n", 1), ("# tool\nkind,count\n", 2)])
def test_the_user_is_asked_about_counts_with_labels(grid, title, lines):
    grid.write({"in": "n\n1\n2\n3\n", "title": title})
    script = "cat title; awk 'NR > 1 { low++ } END { print \"high,0\"; print \"low,\" low + 0 }'"
    command = farm("--header", 1, "--records", 1, "--shell", script)
    assert f"--output-header {lines + 1} if that is a header" in grid.refusal(*command)
    grid.cli(*command, "--output-header", lines)
    assert grid.read("out") == title + "high,0\nlow,1\n" * 3


@pytest.mark.parametrize(
    "script, lines, output",
    [
        ("echo OK", 0, "OK\n" * 3),
        ("head -n 1; echo OK", 1, "n\n" + "OK\n" * 3),
        ("echo who; grep x || echo none", 1, "who\n" + "none\n" * 3),
        ("echo high,none; grep -v n || echo nothing", 0, "high,none\na\nhigh,none\nb\nhigh,none\nc\n"),
        ("echo n; echo text; grep -v n", 2, "n\ntext\na\nb\nc\n"),
    ],
)
def test_the_user_is_asked_about_lines_that_may_be_a_verdict(grid, script, lines, output):
    grid.write({"in": "n\na\nb\nc\n"})
    command = farm("--header", 1, "--records", 1, "--shell", script)
    assert "if that is a header" in grid.refusal(*command)
    grid.cli(*command, "--output-header", lines)
    assert grid.read("out") == output


def test_a_header_may_be_shorter_than_the_inputs_and_the_guess_is_announced(grid):
    grid.write({"in": "# note\nn\n1\n2\n3\n"})
    said = grid.cli(*farm("--header", 2, "--records", 1, "--", "tail", "-n", "+2")).stderr.decode()
    assert grid.read("out") == "n\n1\n2\n3\n" and "'n' is taken for the results' header" in said


def test_a_table_that_seems_to_have_a_header_gets_a_warning_without_the_option(grid):
    def warns(table, *options):
        grid.write({"in.csv": table})
        done = grid.cli("farm", "-i", "in.csv", "-o", "out", "--restart", *options, "--", "cat")
        return "Add --header 1" in done.stderr.decode()

    assert warns("id,col1\r\nann,31\r\n")
    assert not warns("ann,31\nbob,17\n") and not warns("id,age\nann,31\n", "--header", 0)


@pytest.mark.parametrize("first", ["echo nothing", "printf short"])
@pytest.mark.parametrize("header", ["n", "renamed"])
def test_a_header_that_the_first_result_lacks_is_not_repeated_in_silence(grid, first, header):
    grid.write({"in": "n\n1\n2\n3\n4\n"})
    script = f"if grep -qx 1 {{}}; then {first}; else echo {header}; tail -n +2 {{}}; fi"
    command = farm("--header", 1, "--records", 1, "--shell", script)
    assert f"some results begin with '{header}' and others do not" in grid.refusal(*command)
    grid.cli(*command, "--output-header", 0)
    assert grid.read("out").endswith("".join(f"{header}\n{row}\n" for row in (2, 3, 4)))


def test_a_late_header_of_a_program_that_fails_without_rows_stops_the_farm(grid):
    grid.write({"in": "n\n1\n2\n3\n4\n"})
    script = "grep -qx 1 {} || echo renamed; grep -vx n {}"
    assert "begin with 'renamed'" in grid.refusal(*farm("--header", 1, "--records", 1, "--shell", script))


def test_counts_that_are_alike_later_on_are_no_header(grid):
    grid.write({"in": "name\nann\nbob\ncy\ndan\n"})
    grid.cli(*farm("--header", 1, "--records", 1, "--", "awk", "/ann/ { n++ } END { print n + 0 }"))
    assert grid.read("out") == "1\n0\n0\n0\n"


def test_a_result_that_is_shorter_than_its_given_header_stops_the_farm(grid):
    grid.write({"in": numbers(3)})
    assert "fewer whole lines" in grid.refusal(*farm("--output-header", 2, "--records", 1, "--", "cat"))


def test_a_header_of_a_given_length_may_differ_in_each_result(grid):
    grid.write({"in": numbers(3)})
    grid.cli(*farm("--output-header", 1, "--records", 1, "--shell", "echo task $HTCGRID_TASK_INDEX; cat"))
    assert grid.read("out") == "task 1\n" + numbers(3)


def test_a_quote_is_text_in_a_table_with_tabs_and_must_be_closed_in_csv(grid):
    assert len(shards(grid, 'a\tb\n"1\t2\n3\t4\n', "--header", 1, "--output-header", 0, "--records", 1)) == 2
    for content, cause in (('a,b\n"1,2\n3,4\n', "within a quoted cell"), (">a\nAC\n", "not for fasta")):
        grid.write({"in": content})
        assert cause in grid.refusal(*farm("--header", 1, "--", "cat"))


def test_the_header_stays_first_when_the_first_shard_is_mended(grid):
    grid.write({"in": "n\n1\n2\n3\n", "bad": "1\n"})
    command = farm("--header", 1, "--records", 1, "--shell", "cat {}; ! grep -qxf bad {}")
    grid.cli(*command, status=1)
    assert (grid.read("out"), grid.read("out.failed")) == ("n\n2\n3\n", "n\n1\n")
    grid.write({"bad": ""})
    grid.cli(*command)
    assert grid.read("out") == "n\n1\n2\n3\n"


def test_a_table_without_rows_gives_its_header(grid):
    assert shards(grid, "a,b\n", "--header", 1) == [b"a,b\n"]


def test_a_header_is_refused_past_1m(grid):
    grid.write({"in": "x" * 2**20 + "\n1\n"})
    assert "limit of 1M" in grid.refusal(*farm("--header", 1, "--", "cat"))
