"""Arguments, paths and output are bytes. JSON has them as a string, or if they are not UTF-8 in base64."""

import base64
import os
from numbers import Number
from typing import Union

Word = Union[str, bytes, int, float, "os.PathLike[str]", "os.PathLike[bytes]"]
JsonBytes = Union[str, dict[str, str]]


def as_bytes(word: Word) -> bytes:
    if isinstance(word, (str, bytes, os.PathLike)):
        return os.fsencode(word)
    if isinstance(word, (int, float, Number)):  # Number covers NumPy's scalars.
        return str(word).encode()
    raise TypeError(f"a program can be given strings, bytes, paths and numbers, but not {word!r:.80}")


def to_json(data: bytes) -> JsonBytes:
    try:
        return data.decode()
    except UnicodeDecodeError:
        return {"base64": base64.b64encode(data).decode()}


def from_json(value: JsonBytes) -> bytes:
    return value.encode() if isinstance(value, str) else base64.b64decode(value["base64"])
