"""Finds a gateway as the command line does, and connects to it."""

from __future__ import annotations

import contextlib
import os
import re
import shutil
import socket
import ssl
import subprocess
import sys
from abc import ABC, abstractmethod
from http.client import HTTPConnection, HTTPSConnection
from pathlib import Path
from urllib.parse import urlsplit

from ._environment import own_task
from ._errors import Error
from ._home import is_gateway_lock_held, other_host
from ._other_host import connect_to_other_host
from ._tls import find_authorities, find_credential, tls_context
from ._token import named_token, read_token, usual_token_file

LONGEST_SOCKET_NAME = 100


class Destination(ABC):
    is_local = True  # Whether the gateway sees this machine's files.

    @abstractmethod
    def connect(self, timeout: float) -> HTTPConnection:
        """Raises OSError for a failure that may be temporary, and Error for a permanent one."""

    @abstractmethod
    def explain_no_answer(self, cause: Exception) -> str:
        ...

    def headers(self) -> dict[str, str]:
        return {}

    def ensure_up(self) -> None:
        """Starts the gateway, if it is one that a user starts and is not running."""


class Socket(Destination):
    """The Unix socket of a gateway in site mode, on this machine."""

    def __init__(self, path: Path) -> None:
        self.path = path.absolute()

    def __str__(self) -> str:
        return f"unix:{self.path}"

    def connect(self, timeout: float) -> HTTPConnection:
        connection = HTTPConnection("localhost")
        connection.sock = socket.socket(socket.AF_UNIX)
        try:
            connection.sock.settimeout(timeout)
            connect_to_path(connection.sock, self.path)
        except BaseException:
            connection.close()
            raise
        return connection

    def explain_no_answer(self, cause: Exception) -> str:
        return f"the gateway at {self} does not answer ({cause}): check the URL, or tell its administrator"


class Home(Socket):
    """A personal gateway. Its locks show whether it is restarting or down."""

    def __init__(self, root: Path) -> None:
        self.root = root.absolute()
        super().__init__(root / "run" / "api.sock")

    def __str__(self) -> str:
        return repr(str(self.root))

    def is_up_for_good(self) -> bool:
        """A temporary gateway, or one in a batch job on another host, serves only its own tasks."""
        is_temporary, is_in_batch_job = (
            (self.root / "run" / name).exists() for name in ("temporary", "batch-job")
        )
        if (is_temporary or is_in_batch_job) and own_task() is not None:
            return True
        if other_host(self.root):
            return not (is_temporary or is_in_batch_job)
        return is_gateway_lock_held(self.root) and not is_temporary

    def ensure_up(self) -> None:
        if self.is_up_for_good():
            return
        if self.root.exists() and not os.access(self.root, os.W_OK):
            return  # Connecting then says whose home it is.
        program = shutil.which("htcgrid")
        if program is None:
            advice = "install htcgrid, or set HTCGRID_URL to a gateway"
            raise Error(
                "unavailable", f"no gateway is running in {self}, and no htcgrid is on the PATH: {advice}"
            )
        environment = {**os.environ, "HTCGRID_HOME": str(self.root)}
        ran = subprocess.run([program, "up"], env=environment, stdin=subprocess.DEVNULL, capture_output=True)
        message = ran.stderr.decode(errors="replace")
        if ran.returncode != 0:
            raise Error("unavailable", f"the gateway in {self} could not be started: {message.strip()}")
        print(message, end="", file=sys.stderr)

    def connect(self, timeout: float) -> HTTPConnection:
        if host := other_host(self.root):
            return connect_to_other_host(self.root, host, timeout)
        try:
            return super().connect(timeout)
        except PermissionError:
            advice = "set HTCGRID_HOME to a directory of your own"
            raise Error("forbidden", f"{self} is another user's home: {advice}") from None
        except OSError:
            is_moving = own_task() is not None and (self.root / "run" / "temporary").exists()
            if is_gateway_lock_held(self.root) or is_moving:
                raise
        raise Error("unavailable", f"no gateway is running in {self}: start one with 'htcgrid up'")

    def explain_no_answer(self, cause: Exception) -> str:
        if host := other_host(self.root):
            remedy = "If that host is gone, run 'htcgrid up --take-over'"
            return f"the gateway in {self} runs on {host}, and does not answer ({cause}). {remedy}"
        return f"the gateway does not answer ({cause}): see the logs in {str(self.root / 'log')!r}"


class Remote(Destination):
    is_local = False

    def __init__(self, host: str, port: int, token: str | None) -> None:
        self.host, self.port = host, port
        self.token = named_token(token)
        self.credential = None if self.token else find_credential()
        if not self.token and not self.credential:
            self.token = usual_token_file()
        self.authorities = find_authorities()

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"https://{host}:{self.port}"

    def connect(self, timeout: float) -> HTTPConnection:
        context = tls_context(self.credential, self.authorities)
        connection = HTTPSConnection(self.host, self.port, timeout=timeout, context=context)
        try:
            connection.connect()
        except ssl.SSLCertVerificationError as cause:
            raise Error(
                "unavailable",
                f"the gateway at {self} is not trusted ({cause.verify_message}): use the name in its "
                "certificate, and set X509_CERT_DIR to a directory that holds its CA",
            ) from None
        return connection

    def explain_no_answer(self, cause: Exception) -> str:
        return f"the gateway at {self} does not answer: {cause}"

    def headers(self) -> dict[str, str]:
        token = read_token(self.token) if isinstance(self.token, Path) else self.token
        return {"Authorization": f"Bearer {token}"} if token else {}


def find_destination(url: str | None, token: str | None) -> Destination:
    url = url or os.environ.get("HTCGRID_URL")
    if not url:
        return Home(Path(os.environ.get("HTCGRID_HOME") or Path.home() / ".htcgrid"))
    if url.startswith("unix:"):
        return Socket(Path(url.removeprefix("unix:")))
    return Remote(*host_and_port(url), token)


def host_and_port(url: str) -> tuple[str, int]:
    with contextlib.suppress(ValueError):
        parts = urlsplit(url)
        if parts.scheme == "https" and re.fullmatch(rb"[\w.:%-]+", (parts.hostname or "").encode("idna")):
            return parts.hostname or "", parts.port or 443
    raise Error("invalid", f"a gateway's URL, or HTCGRID_URL, is https://HOST:PORT or unix:PATH, not {url!r}")


def connect_to_path(link: socket.socket, path: Path) -> None:
    if len(bytes(path)) <= LONGEST_SOCKET_NAME:
        link.connect(bytes(path))
        return
    directory = os.open(path.parent, os.O_PATH)
    try:
        link.connect(f"/proc/self/fd/{directory}/{path.name}")
    finally:
        os.close(directory)
