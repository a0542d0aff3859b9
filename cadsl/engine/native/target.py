"""The processor that code is generated for."""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

from llvmlite import binding as llvm


@dataclass(frozen=True, eq=False)
class Target:
    """A processor in LLVM's terms. `features` is a list such as `+avx2,-avx512f`."""

    triple: str
    cpu: str
    features: str

    def has(self, feature: str) -> bool:
        """Whether an extension of the instruction set may be used."""
        return feature in self._enabled

    @cached_property
    def _enabled(self) -> frozenset[str]:
        return frozenset(name[1:] for name in self.features.split(",") if name.startswith("+"))

    @cached_property
    def vector(self) -> int:
        """The bytes in a vector. LLVM splits vectors up where the processor has none."""
        return 64 if self.has("avx512bw") else 32 if self.has("avx2") else 16

    @cached_property
    def has_ternary(self) -> bool:
        """Whether any Boolean function of three vectors takes one instruction."""
        return self.has("avx512bw")

    @cached_property
    def is_arm(self) -> bool:
        """Whether this is AArch64, which always has NEON."""
        return self.triple.startswith(("aarch64", "arm64"))

    @cached_property
    def shuffle(self) -> int:
        """The entries of the largest byte table that one instruction looks up, or 0."""
        if self.has("avx512vbmi"):
            return 128
        return 16 if self.is_arm or self.has("ssse3") else 0

    def machine(self) -> Any:
        """A new LLVM target machine."""
        target = llvm.Target.from_triple(self.triple)
        return target.create_target_machine(self.cpu, self.features, opt=1, jit=True)

    @cached_property
    def _compiler(self) -> Any:
        return self.machine()

    def object_code(self, text: str) -> bytes:
        """An object file for a module.

        No optimisation passes run, and loop strength reduction is off for the while: it takes half
        of the time to compile, and does nothing for loops like ours.
        """
        with llvm.parse_assembly(text, llvm.create_context()) as module:
            module.triple = self.triple
            module.data_layout = str(self._compiler.target_data)
            llvm.set_option("cadsl", "-disable-lsr=true")
            try:
                return self._compiler.emit_object(module)
            finally:
                llvm.set_option("cadsl", "-disable-lsr=false")


@cache
def detect_host() -> Target:
    """The processor that this program runs on.

    The double shifts of VBMI2 are left out: on AMD's cores they wait for the register that they
    overwrite, which makes a kernel up to three times slower.
    """
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    features = llvm.get_host_cpu_features().flatten().replace("+avx512vbmi2", "-avx512vbmi2")
    return Target(llvm.get_process_triple(), llvm.get_host_cpu_name(), features)
