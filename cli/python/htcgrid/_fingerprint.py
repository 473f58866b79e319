"""A digest of a function or a value that is the same in every run of a script, unless their meaning changes.

A pickle will not do. It has line numbers, random ids of classes and sets in any order, and it names a
function of another module without saying what that module holds.
"""

from __future__ import annotations

import ast
import functools
import hashlib
import importlib.util
import io
import pickle
import secrets
import site
import sys
import sysconfig
from collections.abc import Iterator
from concurrent.futures import Future
from pathlib import Path
from types import CodeType, FunctionType, MappingProxyType, ModuleType

PLAIN_TYPES = (int, float, str, bytes, tuple, list, dict, bool, type(None))
# These are caches, or say where a class stands in its file.
IGNORED_ATTRIBUTES = (
    "__dict__ __weakref__ __slotnames__ __firstlineno__ _abc_impl _value2member_map_ __dataclass_fields__"
).split()


def fingerprint(value: object) -> str:
    try:
        return digest_of(value, ())
    except Exception:
        # A value that holds itself, for example, is taken to be new each time.
        return secrets.token_hex(32)


def digest_of(value: object, enclosing: tuple[int, ...]) -> str:
    stream = io.BytesIO()
    StablePickler(stream, enclosing).dump(value)
    return hashlib.sha256(stream.getbuffer()).hexdigest()


class StablePickler(pickle.Pickler):
    def __init__(self, stream: io.BytesIO, enclosing: tuple[int, ...]) -> None:
        super().__init__(stream, protocol=4)
        self.fast = True  # Equal values then pickle alike, whether or not they are the same object.
        self.enclosing = enclosing

    def persistent_id(self, value: object) -> object:
        if type(value) in PLAIN_TYPES:
            return None
        if id(value) in self.enclosing:
            return "enclosing", self.enclosing.index(id(value))
        if type(value) in (set, frozenset) and isinstance(value, (set, frozenset)):
            return type(value).__name__, sorted(digest_of(member, self.enclosing) for member in value)
        parts = meaning_of(value)
        return None if parts is None else digest_of(parts, (*self.enclosing, id(value)))


def meaning_of(value: object) -> object:
    """Returns what stands for the value, or None if its pickle does."""
    if isinstance(value, Future):
        return "future"
    if isinstance(value, ModuleType):
        return value.__name__, version_of(value.__name__)
    if isinstance(value, CodeType):
        counts = value.co_argcount, value.co_posonlyargcount, value.co_kwonlyargcount, value.co_flags
        handlers = getattr(value, "co_exceptiontable", b"")
        return value.co_code, value.co_consts, value.co_names, value.co_varnames, counts, handlers
    if isinstance(value, property):
        return value.fget, value.fset, value.fdel
    if isinstance(value, (classmethod, staticmethod)):
        return type(value).__name__, value.__func__
    if isinstance(value, MappingProxyType):
        return dict(value)
    if isinstance(value, (FunctionType, type)):
        is_imported = value.__module__ in sys.modules and value.__module__ != "__main__"
        if is_imported and "<" not in value.__qualname__:
            return value.__module__, value.__qualname__, version_of(value.__module__)
        return parts_of_class(value) if isinstance(value, type) else parts_of_function(value)
    # A decorator such as lru_cache makes an object that is pickled by its name alone.
    wrapped = getattr(value, "__dict__", {}).get("__wrapped__")
    return None if wrapped is None else (type(value), wrapped)


def parts_of_class(kind: type) -> object:
    members = {name: member for name, member in vars(kind).items() if name not in IGNORED_ATTRIBUTES}
    return kind.__qualname__, kind.__bases__, sorted(members.items())


def parts_of_function(function: FunctionType) -> object:
    names = sorted(set(names_in(function.__code__)) & function.__globals__.keys())
    return (
        function.__code__,
        function.__defaults__,
        function.__kwdefaults__,
        function.__dict__,
        [cell.cell_contents for cell in function.__closure__ or ()],
        [(name, function.__globals__[name]) for name in names],
        [version_of(name) for name in sorted(set(names_in(function.__code__))) if is_own_file(name)],
    )


def names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from names_in(constant)


@functools.lru_cache(maxsize=None)
def version_of(name: str) -> object:
    """For an installed module this is its package's version, and otherwise its text and its imports'."""
    if not is_own_file(name):
        return str(getattr(sys.modules.get(name.partition(".")[0]), "__version__", ""))
    texts: dict[str, str] = {}
    unread = [name]
    while unread:
        module = unread.pop()
        if module not in texts and (file := own_file(module)):
            source = file.read_bytes()
            texts[module] = hashlib.sha256(source).hexdigest()
            unread += imported_names(module, file, source)
    return sorted(texts.items())


def is_own_file(name: str) -> bool:
    return own_file(name) is not None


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


@functools.lru_cache(maxsize=None)
def own_file(name: str) -> Path | None:
    """Returns the file of a module that is not installed, without importing it."""
    installed = (sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages())
    loaded = getattr(sys.modules.get(name), "__file__", None)
    stems = [Path(entry, *name.split(".")) for entry in sys.path if name and not entry.startswith(installed)]
    files = (
        [Path(loaded)]
        if loaded
        else [file for stem in stems for file in (stem / "__init__.py", Path(f"{stem}.py"))]
    )
    if name.partition(".")[0] in ("__main__", "htcgrid"):
        return None
    return next((file for file in files if file.is_file() and not str(file).startswith(installed)), None)
