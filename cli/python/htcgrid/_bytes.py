"""Arguments, paths and output are bytes. JSON has them as a string, or if they are not UTF-8 in base64."""

import base64
import json
import os
from collections.abc import Iterable
from numbers import Integral, Number, Real
from typing import Union

Word = Union[str, bytes, int, float, "os.PathLike[str]", "os.PathLike[bytes]"]
JsonBytes = Union[str, dict[str, str]]


def as_bytes(word: Word) -> bytes:
    if isinstance(word, (str, bytes, os.PathLike)):
        return os.fsencode(word)
    if isinstance(word, (int, float, Number)):  # Number covers NumPy's scalars.
        return str(word).encode()
    raise TypeError(f"a program can be given strings, bytes, paths and numbers, but not {word!r:.80}")


def as_words(words: Iterable[Word], advice: str) -> list[bytes]:
    """Refuses a string, which is iterable too, and would be taken letter by letter."""
    if isinstance(words, (str, bytes)) or not isinstance(words, Iterable):
        raise TypeError(f"{advice}, and not {words!r:.80}")
    return [as_bytes(word) for word in words]


def encode_request(request: object) -> bytes:
    return json.dumps(request, separators=(",", ":"), default=plain_number).encode()


def plain_number(value: object) -> float:
    """NumPy's scalars are numbers that the json module does not know."""
    if not isinstance(value, Real):
        raise TypeError(f"an option cannot be {value!r:.80}")
    return int(value) if isinstance(value, Integral) else float(value)


def to_json(data: bytes) -> JsonBytes:
    try:
        return data.decode()
    except UnicodeDecodeError:
        return {"base64": base64.b64encode(data).decode()}


def from_json(value: JsonBytes) -> bytes:
    return value.encode() if isinstance(value, str) else base64.b64decode(value["base64"])


def text_of(value: JsonBytes) -> str:
    return os.fsdecode(from_json(value))
