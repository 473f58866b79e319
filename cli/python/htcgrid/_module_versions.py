"""Says which version of a module a call would import, without importing it."""

from __future__ import annotations

import ast
import functools
import hashlib
import importlib.util
import site
import sys
import sysconfig
from collections.abc import Iterator
from pathlib import Path

INSTALLED = (sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages())


def forget_modules() -> None:
    """A notebook may have edited a module since its last executor."""
    version_of.cache_clear()


@functools.lru_cache(maxsize=None)
def version_of(name: str) -> list[tuple[str, str]]:
    """Covers the module's text and all that it imports. An installed package is known by its file's time."""
    versions: dict[str, str] = {}
    unread = [name]
    while unread:
        module = unread.pop()
        package = module.partition(".")[0]
        if module in versions or package in ("", "__main__", "htcgrid"):
            continue
        if file := own_file(module):
            source = file.read_bytes()
            versions[module] = hashlib.sha256(source).hexdigest()
            unread += imported_names(module, file, source)
        elif package not in versions and not own_file(package):
            versions[package] = time_of_installation(package)
    return sorted(versions.items())


def time_of_installation(package: str) -> str:
    origin = getattr(sys.modules.get(package), "__file__", None)
    if package not in sys.modules and (spec := importlib.util.find_spec(package)) and spec.has_location:
        origin = spec.origin
    is_package = origin and ("site-packages" in origin or "dist-packages" in origin)
    return str(Path(origin).stat().st_mtime_ns) if origin and is_package else ""


def imported_names(module: str, file: Path, source: bytes) -> Iterator[str]:
    """Yields every name that an import statement of the module may mean as a module."""
    package = module if file.name == "__init__.py" else module.rpartition(".")[0]
    yield module.rpartition(".")[0]
    for node in ast.walk(ast.parse(source)) if file.suffix == ".py" else ():
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            origin = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from (origin, *(f"{origin}.{alias.name}" for alias in node.names))


def own_file(name: str) -> Path | None:
    """Returns the file of a module that is not installed."""
    loaded = getattr(sys.modules.get(name), "__file__", None)
    stems = [Path(entry, *name.split(".")) for entry in sys.path if not entry.startswith(INSTALLED)]
    candidates = [file for stem in stems for file in (stem / "__init__.py", Path(f"{stem}.py"))]
    files = [Path(loaded)] if loaded else candidates
    return next((file for file in files if file.is_file() and not str(file).startswith(INSTALLED)), None)
