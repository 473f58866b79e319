"""Acts once some futures are done."""

from __future__ import annotations

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

PENDING_ACTIONS = threading.local()


def when_decided(futures: list[Future[Any]], action: Callable[[], None]) -> None:
    """Acts once, when all the futures have a result or one of them has failed."""
    if not futures:
        return action()
    unfinished = set(futures)
    lock = threading.Lock()

    def on_done(future: Future[Any]) -> None:
        with lock:
            if future not in unfinished:
                return
            unfinished.remove(future)
            if unfinished and not future.cancelled() and future.exception() is None:
                return
            unfinished.clear()
        run_without_recursion(action)

    for future in futures:
        future.add_done_callback(on_done)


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
