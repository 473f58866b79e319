"""Acts once some futures are done."""

from __future__ import annotations

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

PENDING_ACTIONS = threading.local()


def when_all_done(futures: list[Future[Any]], action: Callable[[], None]) -> None:
    unfinished = list(futures)

    def go_on(_: object = None) -> None:
        while unfinished and unfinished[-1].done():
            unfinished.pop()
        if unfinished:
            unfinished[-1].add_done_callback(go_on)
        else:
            run_without_recursion(action)

    go_on()


def run_without_recursion(action: Callable[[], None]) -> None:
    """A failure passes down a chain of futures from callback to callback, which could exhaust the stack."""
    pending: list[Callable[[], None]] = PENDING_ACTIONS.__dict__.setdefault("actions", [])
    pending.append(action)
    if len(pending) > 1:
        return
    try:
        for waiting in pending:
            waiting()
    finally:
        pending.clear()
