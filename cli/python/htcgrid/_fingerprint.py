"""A digest of a function or a value that is the same in every run of a script, unless their meaning changes.

A pickle will not do. It has line numbers, random ids of classes and sets in any order, and it names a
function of another module without saying what that module holds.
"""

from __future__ import annotations

import dis
import functools
import hashlib
import io
import pickle
import secrets
import sys
import warnings
from collections.abc import Iterator
from concurrent.futures import Future
from types import BuiltinMethodType, CodeType, FunctionType, MappingProxyType, MethodType, ModuleType

from ._module_versions import version_of

PLAIN_TYPES = (int, float, str, bytes, tuple, list, dict, bool, type(None))
# These are caches, or say where a class stands in its file.
IGNORED_ATTRIBUTES = (
    "__dict__ __weakref__ __slotnames__ __firstlineno__ _abc_impl _value2member_map_ __dataclass_fields__"
).split()


def fingerprint(value: object) -> str:
    try:
        return digest_of(value, ())
    except Exception as cause:
        reason = "it holds itself" if isinstance(cause, (RecursionError, ValueError)) else cause
        warnings.warn(f"a call cannot be known by its key, so it is repeated in every run: {reason}")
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
    if isinstance(value, functools.cached_property):
        return "cached_property", value.func
    if name := shared_generator_function(value):
        return name
    if isinstance(value, (FunctionType, type)):
        if is_imported(value):
            return value.__module__, value.__qualname__, version_of(value.__module__)
        return parts_of_class(value) if isinstance(value, type) else parts_of_function(value)
    # A decorator such as lru_cache makes an object that is pickled by its name alone.
    wrapped = getattr(value, "__dict__", {}).get("__wrapped__")
    return (type(value), wrapped) if wrapped is not None and isinstance(value.__reduce__(), str) else None


def shared_generator_function(value: object) -> tuple[ModuleType, str] | None:
    """Recognises a function such as random.gauss, which is a method of its module's own generator."""
    if isinstance(value, (BuiltinMethodType, MethodType)):
        name = getattr(value, "__name__", "")
        for module in filter(None, map(sys.modules.get, ("random", "numpy.random"))):
            if getattr(module, name, None) is value:
                return module, name
    return None


def is_imported(value: FunctionType | type) -> bool:
    """A wrapper may have copied its name, so the name must lead to this very object."""
    found: object = sys.modules.get(value.__module__)
    for name in value.__qualname__.split("."):
        found = getattr(found, name, None)
    is_builtin = value.__module__ == "builtins"
    return value.__module__ != "__main__" and (
        is_builtin or value in (found, getattr(found, "__func__", None))
    )


def parts_of_class(kind: type) -> object:
    members = {name: member for name, member in vars(kind).items() if name not in IGNORED_ATTRIBUTES}
    return kind.__qualname__, kind.__bases__, sorted(members.items())


def parts_of_function(function: FunctionType) -> object:
    global_names, imported_names = names_in(function.__code__)
    return (
        function.__code__,
        function.__defaults__,
        function.__kwdefaults__,
        function.__dict__,
        [cell.cell_contents for cell in function.__closure__ or ()],
        [(name, function.__globals__[name]) for name in sorted(global_names & function.__globals__.keys())],
        [version_of(name) for name in sorted(imported_names)],
    )


@functools.lru_cache(maxsize=1000)
def names_in(code: CodeType) -> tuple[set[str], set[str]]:
    """Returns the globals that the code reads, and the names that its imports may mean as modules."""
    global_names: set[str] = set()
    imported_names: set[str] = set()
    module = ""
    for instruction in instructions_of(code):
        if instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
            global_names.add(instruction.argval)
        elif instruction.opname == "IMPORT_NAME":
            imported_names.add(module := instruction.argval)
        elif instruction.opname == "IMPORT_FROM":
            imported_names.add(f"{module}.{instruction.argval}")
    return global_names, imported_names


def instructions_of(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from instructions_of(constant)
