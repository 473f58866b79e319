"""The user's proxy and the CAs to trust, from the places that grid tools use."""

from __future__ import annotations

import contextlib
import functools
import os
import ssl
from pathlib import Path
from typing import NamedTuple

from ._errors import Error


class Credential(NamedTuple):
    certificate: str
    key: str


def find_credential() -> Credential | None:
    if proxy := os.environ.get("X509_USER_PROXY"):
        return Credential(os.path.abspath(proxy), os.path.abspath(proxy))
    usual = f"/tmp/x509up_u{os.geteuid()}"
    with contextlib.suppress(OSError):
        if os.lstat(usual).st_uid == os.geteuid():  # Anybody can make a file by that name.
            return Credential(usual, usual)
    certificate, key = os.environ.get("X509_USER_CERT"), os.environ.get("X509_USER_KEY")
    return Credential(os.path.abspath(certificate), os.path.abspath(key)) if certificate and key else None


def find_authorities() -> str | None:
    if named := os.environ.get("X509_CERT_DIR"):
        return os.path.abspath(named)
    usual = (os.path.expanduser("~/.globus/certificates"), "/etc/grid-security/certificates")
    return next((directory for directory in usual if os.path.isdir(directory)), None)


def tls_context(credential: Credential | None, authorities: str | None) -> ssl.SSLContext:
    """Reads the proxy each time, since it may be renewed during a long wait."""
    try:
        content = b"".join(Path(file).read_bytes() for file in credential or ())
        return make_context(credential, authorities, hash(content))
    except OSError as cause:
        if credential is None:
            raise
        problem = "it needs a certificate and its key, with no passphrase"
        raise Error(
            "invalid",
            f"your proxy {credential.certificate!r} cannot be used "
            f"({problem if isinstance(cause, ssl.SSLError) else cause.strerror}): "
            "make one with grid-proxy-init, or set HTCGRID_TOKEN",
        ) from None


@functools.lru_cache(maxsize=8)
def make_context(credential: Credential | None, authorities: str | None, content_hash: int) -> ssl.SSLContext:
    # From Python 3.13, create_default_context would refuse CAs that curl and the grid tools accept.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    context.load_default_certs()
    if authorities:
        context.load_verify_locations(capath=authorities)
    if credential:
        context.load_cert_chain(*credential, password="")  # The password stops OpenSSL from prompting.
    return context
