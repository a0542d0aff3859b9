"""Systems that let no program run code that it has generated, as hardened services do."""

from functools import cache

from cadsl.engine.world import Backend
from cadsl.model.errors import CadslError

_DENIAL = "this system denies programs executable memory"


@cache
def may_run_generated_code() -> bool:
    """Whether memory can be made executable. Jumping into it otherwise would kill the process."""
    from llvmlite.binding import check_jit_execution

    try:
        check_jit_execution()
    except OSError:
        return False
    return True


def check_generated_code(backend: str) -> None:
    """Refuse a back end that generates code, where that could not run."""
    if not may_run_generated_code():
        raise CadslError(f"{_DENIAL}, which the {backend} back end needs; use `--backend auto`")


@cache
def find_fallback() -> Backend | None:
    """What stands in for the native back end, if that cannot run here. A note says so, once."""
    if may_run_generated_code():
        return None
    import logging

    from cadsl.engine import reference

    logging.getLogger("cadsl").warning(f"{_DENIAL}, so the slower reference back end is used")
    return reference.advance
