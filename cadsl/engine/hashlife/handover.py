"""When HashLife takes over from direct steps, and when it hands back.

Nothing tells in advance whether a pattern repeats itself enough, and HashLife starts slowly even
when it does. So it may fall behind the pace of direct steps by a share of what the whole job would
take them. Both ways give the same cells, so these choices can only cost time.
"""

from math import inf

from cadsl.engine.rounding import round_down_to_power

_SHARE = 1 / 8
"""How far HashLife may fall behind. More would help late starters, and cost every soup."""

_COMPILE_SECONDS = 0.025
"""What either way takes before its first step."""

_CELL_SECONDS = 2e-9
"""What it takes to move a stored cell from one form to the other."""

_BUSY_FACTOR = 16
"""How much longer it takes to make a tree of a soup, all of whose leaves are new."""

_FIRST_JUMP = 256
"""Short enough to waste little on a soup. Each doubling on the way up walks the whole tree."""

_SHORT_JOB, _LONG_JOB = 1 << 5, 1 << 12
"""A run tries HashLife first, and may never compile for blocks, if it has so many steps: the larger
number, or the smaller if the guess is that direct steps would be slow."""

_STRETCH_SECONDS = 0.01, 0.5
"""Direct steps come in stretches that grow between these times. Each is a chance to hand over."""

_PACKING_SHARE = 1 / 15
"""A stretch is long enough for moving its cells to take no more than this share."""

_FIRST_STRETCH, _GROWTH = 1024, 4
"""Bounds on the steps of a stretch, at first and against the last: the pattern may have grown."""


class Handover:
    """The accounts of one run, whose current `job` has so many steps.

    `pace` is the seconds of a direct step, or a guess until one is measured. `loss` is how far
    HashLife has fallen behind that pace; earlier gains do not excuse it.
    """

    def __init__(self) -> None:
        self.job, self.pace, self.loss = 0, inf, 0.0
        self._cells, self._is_busy, self._longest_stretch = 0, False, _FIRST_STRETCH
        self._direct_seconds, self._has_memoised = 0.0, False
        self._paces: list[float] = []
        """Those of the last two stretches, unless HashLife has had a turn since."""

    @property
    def is_measured(self) -> bool:
        """Whether `pace` is more than a guess."""
        return self._direct_seconds > 0

    def record_size(self, cells: int, guess: float, is_busy: bool = False) -> None:
        """Note the cells that blocks store or would store, and a guess at their pace."""
        self._cells, self._is_busy = cells, is_busy
        if not self.is_measured:
            self.pace = guess

    def record_stretch(self, seconds: float, steps: int) -> None:
        """Note direct steps. The quicker of two stretches counts, since one may have compiled."""
        seconds = max(seconds, 1e-6)  # Some clocks tick slowly.
        self._direct_seconds += seconds
        self._paces = [*self._paces[-1:], seconds / steps]
        self.pace = min(self._paces)
        self._longest_stretch = max(_FIRST_STRETCH, _GROWTH * steps)

    def record_hashlife(self, seconds: float, steps: int = 0) -> None:
        """Note a jump, or work that took no steps."""
        self.loss = max(0, self.loss + seconds - (steps and steps * self.pace))
        self._has_memoised, self._paces = True, []

    def choose_stretch(self) -> int:
        """The direct steps to take next: a power of 2, so that they come in whole rounds."""
        shortest, longest = _STRETCH_SECONDS
        seconds = min(max(shortest, self._direct_seconds / 2), longest)
        seconds = max(seconds, self._cells * _CELL_SECONDS / _PACKING_SHARE)
        return round_down_to_power(min(seconds / self.pace, self._longest_stretch))

    def choose_first_jump(self) -> int:
        """A power of 2 that is a small part of the job, since a jump that is given up is lost."""
        return min(_FIRST_JUMP, 1 << int(self.job * _SHARE / 2).bit_length())

    def is_expansion_cheap(self) -> bool:
        """Whether blocks can be made of a tree in less time than it takes HashLife to start."""
        return self._cells * _CELL_SECONDS < _COMPILE_SECONDS

    def is_time_to_take_over(self) -> bool:
        """Whether HashLife is due a turn. Each is allowed to lose twice as much as the last."""
        if not self.is_measured:
            is_slow = self.job >= _SHORT_JOB and self._allowance > _COMPILE_SECONDS
            return (is_slow or self.job >= _LONG_JOB) and not self._has_memoised
        entry = self._cells * _CELL_SECONDS * (_BUSY_FACTOR if self._is_busy else 1)
        entry += _COMPILE_SECONDS * (not self._has_memoised)
        return len(self._paces) == 2 and self._allowance > 2 * (self.loss + entry)

    def is_time_to_hand_back(self, jump: int, seconds: float) -> bool:
        """Whether to give up a jump of so many steps that has taken `seconds` so far."""
        entry = _COMPILE_SECONDS * (not self.is_measured) + self._cells * _CELL_SECONDS
        return self.loss + seconds - jump * self.pace > self._allowance + 2 * entry

    @property
    def _allowance(self) -> float:
        return _SHARE * (self._direct_seconds + self.job * self.pace)
