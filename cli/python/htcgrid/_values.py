"""The values that make a job many tasks, and the placeholders that stand for them."""

from __future__ import annotations

import codecs
import itertools
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ._bytes import Word, as_bytes, as_words, to_json
from ._errors import Error

FORMS = {
    b"": lambda path: path,
    b".": lambda path: re.sub(rb"\.[^./]*$", b"", path),
    b"/": os.path.basename,
    b"/.": lambda path: re.sub(rb"\.[^.]*$", b"", os.path.basename(path)),
    b"//": lambda path: os.path.dirname(path.rstrip(b"/") or path) or b".",
}


@dataclass(frozen=True)
class Table:
    names: list[bytes]
    rows: list[list[bytes]]


class Values:
    """A job's lines or its tables. The rules are those of libhtcgrid/model/placeholders.cpp."""

    def __init__(self, lines: Sequence[bytes] = (), tables: Sequence[Table] = (), replace: str = "") -> None:
        self.lines, self.tables, self.replace = lines, tables, replace
        self.plain = os.fsencode(replace or "{}")
        self._names = [name for table in tables for name in table.names]
        names = b"|".join(map(re.escape, self._names))
        braces = rb"\{\}|(?<!\$)\{(?:(?P<index>#)|(?P<name>(?i:%s))?(?P<form>/\.|//|\.|/|))\}" % names
        self._pattern = re.compile(re.escape(self.plain) if replace else braces)

    def fields(self) -> dict[str, Any]:
        tables = [
            {
                "names": [to_json(name) for name in table.names],
                "values": [to_json(b"\0".join(row)) for row in table.rows],
            }
            for table in self.tables
        ]
        return {
            "lines": [to_json(line) for line in self.lines],
            "parameters": tables,
            "replace": self.replace,
        }

    def occur_in(self, text: bytes) -> bool:
        return bool(self.lines or self.tables) and self._pattern.search(text) is not None

    def begin(self, text: bytes) -> bool:
        return self.occur_in(text) and self._pattern.match(text) is not None

    def fill(self, text: bytes) -> Iterator[bytes]:
        """Yields the text as each task gets it, or just once if it has no placeholder."""
        if not self.occur_in(text):
            yield text
            return
        factors = [table.rows for table in self.tables] or [[[line] for line in self.lines]]
        for index, rows in enumerate(itertools.product(*factors), start=1):
            values = [value for row in rows for value in row]
            yield self._pattern.sub(lambda found: self._value(found.groupdict(), index, values), text)

    def _value(self, use: Mapping[str, bytes | None], index: int, values: list[bytes]) -> bytes:
        if use.get("index"):
            return b"%d" % index
        if name := use.get("name"):
            names = self._names if name in self._names else [other.lower() for other in self._names]
            values = [values[names.index(name if name in names else name.lower())]]
        return b" ".join(map(FORMS[use.get("form") or b""], values))


def as_lines(inputs: Iterable[Word]) -> list[bytes]:
    lines = as_words(inputs, "the inputs are a list or another iterable, such as ['a.txt', 'b.txt']")
    if not lines:  # The gateway would run one task, with {} as it stands.
        raise Error("invalid", "there are no inputs, and a job needs at least one task")
    return lines


def as_tables(
    table: Iterable[Mapping[str, Word]] | None, params: Mapping[str, Iterable[Word]] | None
) -> list[Table]:
    tables = [] if table is None else [read_rows(table)]
    for name, values in (params or {}).items():
        words = as_words(values, f"the values of {name!r} are a list or another iterable")
        tables.append(Table([as_bytes(name)], [[word] for word in words]))
    if not tables or not all(one.rows for one in tables):
        raise Error("invalid", "a sweep needs params or a table, and each of them at least one value")
    if any(b"\0" in value for one in tables for row in one.rows for value in row):
        raise Error("invalid", "a value has a NUL byte, which no program can be given")
    return tables


def read_rows(table: Iterable[Mapping[str, Word]]) -> Table:
    names: list[str] = []
    rows: list[list[bytes]] = []
    for number, row in enumerate(table, start=1):
        if not isinstance(row, Mapping):
            advice = "as csv.DictReader(file) or frame.to_dict('records') gives them"
            raise TypeError(f"the rows of a table are dictionaries, {advice}, and not {row!r:.80}")
        names = names or list(row)
        if row.keys() != set(names):
            raise Error("invalid", f"row {number} of the table has the columns {list(row)}, and not {names}")
        rows.append([as_bytes(row[name]) for name in names])
    # csv.DictReader leaves a spreadsheet's byte order mark in the first name.
    return Table([as_bytes(name).removeprefix(codecs.BOM_UTF8) for name in names], rows)
