"""A hash of a user's functions: their instructions, and all that they reach.

It runs none of them, so no rounding enters it. It errs towards telling two things apart, as under
another version of Python, since that only makes a store be checked in full.
"""

import hashlib
import secrets
import sys
from numbers import Number
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from mfsgd.runs.own_code import modules

_PLACES = {"__module__", "__doc__", "__firstlineno__", "__slotnames__", "_abc_impl"}


def _names(code: CodeType) -> list[str]:
    inner = (const for const in code.co_consts if isinstance(const, CodeType))
    return [*code.co_names, *(name for const in inner for name in _names(const))]


def _parts(x: Any, own: set[str]) -> Any:
    """What `x` is made of. Files and line numbers are left out: a notebook's change at each run."""
    match x:
        case np.ndarray() if type(x) is np.ndarray and x.dtype != object:
            return str(x.dtype), x.shape, hashlib.sha256(x.tobytes()).digest()
        case _ if type(x) in (list, tuple, dict):
            return [*x.items()] if isinstance(x, dict) else x
        case set() | frozenset():
            return sorted(map(fingerprint, x))
        case CodeType():
            return x.co_code, x.co_consts, x.co_names, x.co_varnames[: x.co_argcount]
        case FunctionType():
            mine = x.__globals__.get("__name__") in own or "__file__" not in x.__globals__
            names = dict.fromkeys(_names(x.__code__))
            read = [x.__globals__.get(name) for name in names]
            read = [value for value in read if mine or isinstance(value, Number)]
            imported = [sys.modules.get(name) for name in names if name in own]
            cells = [cell.cell_contents for cell in x.__closure__ or ()]
            return x.__code__, x.__defaults__, x.__kwdefaults__, vars(x), cells, read, imported
        case ModuleType() if x.__name__ in own or not x.__spec__:
            return [item for item in vars(x).items() if not item[0].startswith("__")]
        case type() if x.__module__ in own:
            return x.__bases__, [item for item in vars(x).items() if item[0] not in _PLACES]
        case ModuleType() | type():
            return [x.__name__]
        case np.ufunc():  # one from `frompyfunc` hides its function
            return [secrets.token_hex() if "vectorized" in x.__name__ else x.__name__]
        case property():
            return [x.fget]
        case np.random.RandomState():  # each law of scipy.stats holds the global one
            return []
    if type(x).__module__ not in own and hasattr(x, "__wrapped__"):  # cached, static or compiled
        return [x.__wrapped__]
    try:
        return x.__reduce_ex__(4)
    except Exception:  # what cannot be pickled, such as a lock
        return getattr(x, "__name__", None), getattr(x, "__dict__", None)


def fingerprint(thing: Any) -> str:
    """Hash functions with their constants, defaults, closures, globals and helper functions."""
    digest, own = hashlib.sha256(), {"__main__", *modules()}
    seen: dict[int, tuple[int, Any]] = {}  # which keeps each object alive, so its id stays its own

    def walk(x: Any) -> None:
        if x is None or isinstance(x, str | bytes | Number):
            digest.update(repr(x).encode(errors="replace") + b",")
        elif id(x) in seen:
            digest.update(b"#%d," % seen[id(x)][0])
        else:
            seen[id(x)] = len(seen), x
            digest.update(type(x).__name__.encode() + b"(")
            for part in _parts(x, own):
                walk(part)
            digest.update(b")")

    try:
        walk(thing)
    except Exception:  # too deep, or an object that resists: it is like nothing else
        return secrets.token_hex(32)
    return digest.hexdigest()
