"""How kernels are compiled and cached. All contact with Numba's internals is here.

tests/test_compiling.py fails if any of them changes.
"""

import contextlib
import functools
import hashlib
import pickle
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn, TypeVar

import cloudpickle
import numba
from llvmlite import ir
from numba.core.ccallback import CFunc
from numba.extending import intrinsic, overload, register_jitable

_PACKAGE = Path(__file__).parents[1]
# Numba checks only a function's own file, so an edited callee would otherwise run stale.
_SOURCES = sorted([*_PACKAGE.glob("kernels/*.py"), *_PACKAGE.glob("losses/*.py"), _PACKAGE / "tolerances.py"])
_DIGEST = hashlib.sha256(b"".join(path.read_bytes() for path in _SOURCES)).hexdigest()[:8]

# Kernels work in buffers that Python owns, so reference counting would only cost time.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False}
# Never "nnan" or "ninf": missing values and overflow are detected inside kernels.
_SUMMING: dict[str, Any] = _OPTIONS | {"fastmath": {"contract", "reassoc", "nsz"}}
_FROM_PYTHON: dict[str, Any] = {"nogil": True, "no_cfunc_wrapper": True}
_INTERNAL: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
_IN_ORDER: dict[str, Any] = _OPTIONS | {"fastmath": {"contract"}, "forceinline": True}

Function = TypeVar("Function", bound=Callable[..., Any])


_SLOW_TO_COMPILE = ("fit_models", "fold_linear")
_DISABLED = bool(vars(numba.config)["DISABLE_JIT"])


def _refuse_to_interpret(*_: Any) -> NoReturn:
    raise RuntimeError(
        "posi_toolkit's kernels run only when compiled, but NUMBA_DISABLE_JIT is set. "
        "Unset it, and start Python again."
    )


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls. It releases the GIL and is cached on disk."""
    if _DISABLED:
        return _refuse_to_interpret
    function.__qualname__ += f"_{_DIGEST}"
    compiled = with_disk_cache(numba.njit(function, **_SUMMING, **_FROM_PYTHON))
    if function.__name__ in _SLOW_TO_COMPILE:
        load = compiled._cache.load_overload
        compiled._cache.load_overload = lambda *arguments: load(*arguments) or _announce_compiling()
    return compiled


@functools.cache
def _announce_compiling() -> None:
    if sys.stderr is not None:  # as under pythonw
        print("posi_toolkit: compiling kernels; later runs load them from disk.", file=sys.stderr)


def routine(function: Callable[..., Any]) -> Any:
    """Compile a function that only kernels call. Its sums may be reordered, and so vectorise."""
    return numba.njit(function, **_SUMMING, **_INTERNAL)


def in_order(function: Callable[..., Any]) -> Any:
    """A routine whose sums keep the order in which they are written."""
    # Left unsaid, fastmath would be inherited from the caller.
    return numba.njit(function, fastmath=False, **_OPTIONS, **_INTERNAL)


def inlined(function: Callable[..., Any]) -> Any:
    """A routine merged into its callers: passing it a tuple of arrays would cost more than its work."""
    return numba.njit(function, forceinline=True, **_SUMMING, **_INTERNAL)


def by_record(routines: dict[type, Any]) -> Any:
    """A name for one of several routines, chosen at compile time by the record among its arguments."""

    def name(*arguments: Any) -> None:
        raise NotImplementedError("Only kernels can call this.")

    options: Any = _SUMMING | {"forceinline": True}

    @overload(name, jit_options=options)
    def choose(*arguments: Any) -> Any:
        kinds = (getattr(argument, "instance_class", None) for argument in arguments)
        chosen = next(routines[kind] for kind in kinds if kind in routines)

        def call(*arguments: Any) -> Any:
            return chosen(*arguments)

        return call

    return name


def pointwise(function: Function) -> Function:
    """Mark scalar arithmetic to be inlined into loops, with its operations kept in order.

    The result is still a plain function, so a closure over it has a stable cache key.
    """
    return register_jitable(**_IN_ORDER)(function)


def user_pointwise(function: Callable[..., Any]) -> Any:
    """The same for a user's function. The result pickles by value, even if it is a lambda."""
    return numba.njit(getattr(function, "py_func", function), **_IN_ORDER)


def callback(function: Callable[..., Any], signature: Any, cache_name: str | None) -> Any:
    """Compile a function that kernels call by address; with a name, it is cached on disk."""
    if _DISABLED:
        _refuse_to_interpret()
    function.__qualname__ = f"{cache_name}_{_DIGEST}"
    compiled = CFunc(function, (signature.args, signature.return_type), locals={}, options=dict(_SUMMING))
    (with_disk_cache(compiled) if cache_name else compiled).compile()
    return compiled


def _call_loop(_: Any, address: Any, n: Any, parameter: Any, vectors: Any) -> Any:
    """Call the loop at `address` on a tuple of contiguous vectors."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        pointers = [
            context.make_array(kind)(context, builder, builder.extract_value(values[3], position)).data
            for position, kind in enumerate(vectors)
        ]
        arguments = [values[1], values[2], *pointers]
        function = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments])
        builder.call(builder.inttoptr(values[0], function.as_pointer()), arguments)
        return context.get_dummy_value()

    return numba.types.void(numba.types.int64, numba.types.int64, numba.types.float64, vectors), generate


call_loop: Any = intrinsic(_call_loop)


def _prefetch(_: Any, vector: Any, index: Any) -> Any:
    """Start to bring an entry of a contiguous vector into the cache. It changes no result."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        address = builder.gep(context.make_array(vector)(context, builder, values[0]).data, [values[1]])
        pointer, flag = ir.IntType(8).as_pointer(), ir.IntType(32)
        shape = ir.FunctionType(ir.VoidType(), [pointer, flag, flag, flag])
        hint = builder.module.declare_intrinsic("llvm.prefetch", [pointer], shape)
        builder.call(hint, [builder.bitcast(address, pointer), flag(0), flag(3), flag(1)])  # data, to read

    return numba.void(vector, index), generate


prefetch: Any = intrinsic(_prefetch)


class _SealedFiles:
    """Stands in for a function's cache files, with a digest: damaged machine code would crash the process."""

    def __init__(self, files: Any) -> None:
        self._files, self.flush = files, files.flush

    def save(self, key: Any, compiled: Any) -> None:
        # The key goes inside too, because two processes can give one file name to different entries.
        payload = cloudpickle.dumps((key, compiled))
        with contextlib.suppress(OSError):  # a full disk costs only the next start's time
            self._files.save(key, (hashlib.sha256(payload).digest(), payload))

    def load(self, key: Any) -> Any:
        try:
            digest, payload = self._files.load(key) or (None, b"")
            if digest != hashlib.sha256(payload).digest():
                return None
        except Exception:  # unpickling a damaged file can raise anything
            with contextlib.suppress(OSError):
                self.flush()
            return None
        own_key, compiled = pickle.loads(payload)
        return compiled if own_key == key else None


def with_disk_cache(compiled: Any) -> Any:
    """Keep a Numba function's machine code between runs, if there is a writable folder."""
    try:
        compiled.enable_caching()
    except RuntimeError:
        return compiled
    compiled._cache._cache_file = _SealedFiles(compiled._cache._cache_file)
    return compiled
