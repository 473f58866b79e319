"""Turns the options for resources into the API's fields. Texts are read as on the command line."""

from __future__ import annotations

import re
from collections.abc import Mapping
from datetime import timedelta
from typing import Any

from ._errors import Error

RESOURCES = ("cpus", "gpus", "nodes", "ranks", "mode", "memory", "time")
NUMBER = r"(\d+(?:\.\d*)?|\.\d+)\s*"
QUANTITY_OF_TIME = NUMBER + r"(ms|sec|s|min|m|h|d)\s*"
SECONDS = {"ms": 0.001, "s": 1, "sec": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}


def describe_resources(given: Mapping[str, Any]) -> dict[str, Any]:
    """Returns `resources`, and where they are needed `max_memory`, `max_time` and `varying_resources`."""
    wanted = {**given.get("resources", {}), **{name: given[name] for name in RESOURCES if name in given}}
    needs: dict[str, Any] = {}
    fields: dict[str, Any] = {"resources": needs}
    for name, value in wanted.items():
        if isinstance(value, timedelta):
            needs[name] = value.total_seconds()
        elif not isinstance(value, str) or name == "mode":
            needs[name] = value
        elif name not in ("memory", "time") or "{" in value:
            fields.setdefault("varying_resources", {})[name] = value
        else:
            parse = parse_size if name == "memory" else parse_duration
            least, dots, most = value.partition("..")
            needs[name] = parse(least)
            if dots:
                fields[f"max_{name}"] = parse(most)
    return fields


def parse_size(text: str) -> int:
    found = re.fullmatch(NUMBER + r"(?:b|([kmgtp])(?:i?b)?)", text.strip().lower())
    if not found:
        raise Error("invalid", f"memory: {text!r} is not a size such as '512M', '4G' or '2G..16G'")
    return round(float(found[1]) * (1 << 10 * "bkmgtp".index(found[2] or "b")))


def parse_duration(text: str) -> float:
    clean = text.strip().lower()
    if clock := re.fullmatch(r"(?:(\d+)-)?(\d+):([0-5]?\d):([0-5]?\d)", clean):
        return sum(int(count or 0) * SECONDS[unit] for count, unit in zip(clock.groups(), "dhms"))
    if not re.fullmatch(f"(?:{QUANTITY_OF_TIME})+", clean):
        raise Error("invalid", f"time: {text!r} is not a duration such as '90s', '1h30m' or '1h..8h'")
    return sum(float(amount) * SECONDS[unit] for amount, unit in re.findall(QUANTITY_OF_TIME, clean))
