"""Reaches a home's gateway on another host, by the rules of libhtcgrid/client/other_host.hpp."""

from __future__ import annotations

import ipaddress
import os
import socket
import ssl
from http.client import HTTPSConnection
from pathlib import Path


def address_of_host(host: str) -> str:
    try:
        found = [ipaddress.ip_address(entry[4][0]) for entry in socket.getaddrinfo(host, None)]
    except (OSError, ValueError):
        found = []
    usable = [address for address in found if not address.is_loopback and not address.is_link_local]
    return str(min(usable, key=lambda address: address.version)) if usable else "127.0.0.1"


def connect_to_other_host(home: Path, host: str, timeout: float) -> HTTPSConnection:
    """Raises OSError until the gateway has opened the port that this asks for."""
    address, requests = address_of_host(host), home / "run" / "host-ports"
    requests.mkdir(mode=0o700, exist_ok=True)
    if address not in os.listdir(requests):
        (requests / address).touch(mode=0o600)
    port = (requests / address).read_text()
    if not port.isdigit():
        raise ConnectionError(f"it opens no port at {address}")
    # The home's own certificate is the only one that is trusted, so the name in it need not be checked.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.load_verify_locations(home / "run" / "hosts.pem")
    context.load_cert_chain(home / "run" / "hosts.pem")
    connection = HTTPSConnection(address, int(port), timeout=timeout, context=context)
    connection.connect()
    return connection
