"""Finds a token as the command line does."""

from __future__ import annotations

import contextlib
import os
from pathlib import Path

from ._errors import Error


def named_token(given: str | None) -> str | Path | None:
    """Returns the token that the caller or a variable names, or its file."""
    for text in (given, os.environ.get("HTCGRID_TOKEN"), os.environ.get("BEARER_TOKEN")):
        if text and text.strip():
            return checked(text, "the token, or HTCGRID_TOKEN or BEARER_TOKEN,")
    file = os.environ.get("BEARER_TOKEN_FILE")
    return Path(file).absolute() if file else None


def usual_token_file() -> Path | None:
    """Anybody can put a file into /tmp, so it must be the user's own."""
    for directory in filter(None, (os.environ.get("XDG_RUNTIME_DIR"), "/tmp")):
        file = Path(directory, f"bt_u{os.geteuid()}")
        with contextlib.suppress(OSError):
            if file.lstat().st_uid == os.geteuid():
                return file
    return None


def read_token(file: Path) -> str:
    """This is called for each request, since grid tokens are renewed often."""
    try:
        return checked(file.read_text(encoding="utf-8-sig", errors="replace"), repr(str(file)))
    except OSError as cause:
        raise Error("invalid", f"cannot read {str(file)!r}: {cause.strerror}") from None


def checked(text: str, source: str) -> str:
    token = text.strip()
    if not (token and token.isascii() and token.isprintable()):
        raise Error("invalid", f"{source} must hold one token and nothing else")
    return token
