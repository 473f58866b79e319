"""HTTP to a gateway. A request that meets a restart of the server or the database is sent again."""

from __future__ import annotations

import contextlib
import hashlib
import json
import math
import time
from collections.abc import Mapping
from http import HTTPStatus
from http.client import HTTPException
from typing import Any
from urllib.parse import urlencode

from ._bytes import encode_request
from ._destination import Destination, Home
from ._errors import Error

# These timeouts are in seconds.
RESTART_TIMEOUT = 60  # This is long enough for PostgreSQL to recover from a crash.
FIRST_CONTACT_TIMEOUT = 3  # A gateway that has never answered is more likely mistyped than restarting.
CONNECT_TIMEOUT = 30
LONGEST_REQUEST = 600
GRACE = 5  # Extra time for an answer that is due just at the caller's deadline.
PIECE_BYTES = 2**20


class Transport:
    def __init__(self, destination: Destination) -> None:
        self.destination = destination
        self._is_known_gateway = isinstance(destination, Home)

    def get(self, path: str, query: Mapping[str, object] | None = None) -> Any:
        return self._parse(self.get_bytes(path, query or {}))

    def get_bytes(self, path: str, query: Mapping[str, object]) -> bytes:
        given = urlencode({name: value for name, value in query.items() if value is not None})
        return self._send("GET", f"{path}?{given}" if given else path, None, math.inf)

    def post(self, path: str, body: object = None, deadline: float = math.inf) -> Any:
        """The `deadline` is on the monotonic clock."""
        data = b"" if body is None else encode_request(body)
        return self._parse(self._send("POST", path, data, deadline))

    def upload(self, data: bytes) -> str:
        """Stores a file for tasks to name, and returns its digest."""
        digest = hashlib.sha256(data).hexdigest()
        if not self.post(f"/v1/files/{digest}")["stored"]:
            for start in range(0, len(data), PIECE_BYTES):
                end = start + PIECE_BYTES
                self._send(
                    "PUT", f"/v1/files/{digest}?size={len(data)}&offset={start}", data[start:end], math.inf
                )
        return digest

    def _send(self, method: str, path: str, body: bytes | None, deadline: float) -> bytes:
        pause, retry_until = 0.005, math.inf
        while True:
            try:
                status, reply = self._exchange(method, path, body, deadline + GRACE)
            except (OSError, HTTPException) as cause:
                failure = Error("unavailable", self.destination.explain_no_answer(cause))
            else:
                if status == HTTPStatus.OK:
                    self._is_known_gateway = True
                    return reply
                failure = self._read_failure(reply)
                if status != HTTPStatus.SERVICE_UNAVAILABLE:
                    raise failure
            now = time.monotonic()
            timeout = RESTART_TIMEOUT if self._is_known_gateway else FIRST_CONTACT_TIMEOUT
            retry_until = min(retry_until, deadline, now + timeout)
            if now + pause >= retry_until:
                raise failure
            time.sleep(pause)
            pause = min(pause * 2, 0.1)

    def _exchange(self, method: str, path: str, body: bytes | None, deadline: float) -> tuple[int, bytes]:
        """Uses a new connection each time, so that none is shared between threads, left open or stale."""
        timeout = max(min(deadline - time.monotonic(), LONGEST_REQUEST), GRACE)
        headers = {"Content-Type": "application/json", **self.destination.headers()}
        with contextlib.closing(self.destination.connect(min(timeout, CONNECT_TIMEOUT))) as connection:
            connection.sock.settimeout(timeout)
            # A server that refuses a request may stop reading it, and its answer is then still to be read.
            with contextlib.suppress(BrokenPipeError, ConnectionResetError):
                connection.request(method, path, body, headers)
            response = connection.getresponse()
            return response.status, response.read()

    def _read_failure(self, reply: bytes) -> Error:
        try:
            failure = json.loads(reply)
            error = Error(failure["kind"], failure["error"])
        except (ValueError, LookupError, TypeError):
            return self._not_a_gateway()
        self._is_known_gateway = True
        return error

    def _parse(self, reply: bytes) -> Any:
        try:
            return json.loads(reply)
        except ValueError:
            raise self._not_a_gateway() from None

    def _not_a_gateway(self) -> Error:
        return Error("unavailable", f"the server at {self.destination} is not an htcgrid gateway")
