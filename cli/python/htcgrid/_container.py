"""Turns the options for a container into the API's Container."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

from ._bytes import as_bytes, as_words, to_json
from ._errors import Error

IMAGE_SUFFIXES = (b".sif", b".simg", b".sqsh", b".img", b".tar")


def describe_container(given: Mapping[str, Any], is_local: bool) -> dict[str, Any] | None:
    """With a local gateway, relative paths start at the current directory."""
    if "container" not in given:
        if "container_mounts" in given or "container_runtime" in given:
            raise Error("invalid", "container_mounts and container_runtime need a container")
        return None
    image = as_bytes(given["container"])
    mounts = as_words(given.get("container_mounts", []), "container_mounts is a list, such as ['/data']")
    is_file = image.startswith(b".") or image.endswith(IMAGE_SUFFIXES) or os.path.exists(image)
    if is_local and is_file and b":" not in image:
        image = os.path.abspath(os.path.expanduser(image))
    if is_local:
        parts = (mount.partition(b":") for mount in mounts)
        mounts = [os.path.abspath(source) + colon + rest for source, colon, rest in parts]
    return {
        "image": to_json(image),
        "mounts": [to_json(mount) for mount in mounts],
        "runtime": given.get("container_runtime"),
    }
