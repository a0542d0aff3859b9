"""Turning generated functions into machine code in this process."""

import ctypes
import os
import threading
from collections.abc import Callable, Hashable, Iterable
from functools import cached_property, lru_cache

from llvmlite import binding as llvm

from cadsl.engine.fallback import check_generated_code
from cadsl.engine.native.codegen.assembler import Function
from cadsl.engine.native.target import Target

_compiling = threading.Lock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_compiling.acquire,
        after_in_parent=_compiling.release,
        after_in_child=_compiling.release,
    )


class Routine:
    """The function `write(*options)`. Once loaded, it is at `address` while this object lives."""

    def __init__(self, target: Target, write: Callable[..., Function], *options: Hashable) -> None:
        self.target, self.write, self.options = target, write, options
        self.address = self.parameters = 0
        self.engine: object = None

    @cached_property
    def call(self) -> Callable[..., None]:
        """The routine as a function of words, which releases the interpreter's lock."""
        load([self])
        return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * self.parameters)(self.address)


routine = lru_cache(maxsize=1024)(Routine)
"""The one `Routine` of a description, so that it is compiled once."""


def load(routines: Iterable[Routine]) -> None:
    """Compile those of some routines for one target that are new, together, which is quicker."""
    with _compiling:
        new = {f"{r.write.__name__}_{id(r)}": r for r in routines if not r.address}
        if not new:
            return
        check_generated_code("native")
        (target,) = {r.target for r in new.values()}
        functions = {name: r.write(*r.options) for name, r in new.items()}
        text = "\n".join(function.text(name) for name, function in functions.items())
        empty = llvm.parse_assembly("", llvm.create_context())
        engine = llvm.create_mcjit_compiler(empty, target.machine())
        engine.add_object_file(llvm.ObjectFileRef.from_data(target.object_code(text)))
        engine.finalize_object()
        for name, loaded in new.items():
            loaded.parameters = len(functions[name].parameters)
            loaded.engine, loaded.address = engine, engine.get_function_address(name)
