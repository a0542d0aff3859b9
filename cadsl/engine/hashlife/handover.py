"""When HashLife takes over from stepping blocks, and when it hands back.

Nothing tells in advance whether a pattern repeats itself enough, and HashLife starts slowly even
when it does. So it may fall behind the pace of the blocks by a share of what the whole job would
take them. Both ways give the same cells, so these choices can only cost time.
"""

from dataclasses import dataclass

_SHARE = 1 / 8
_COMPILE_SECONDS = 0.025
"""What either way takes before its first step."""

_CELL_SECONDS = 2e-9
"""What it takes to move a cell of a live leaf or block from one form to the other."""

_SHORT_JOB, _LONG_JOB = 1 << 5, 1 << 12
"""A run tries HashLife first, and may never compile for blocks, if it has so many steps: the larger
number, or the smaller if the guess is that blocks would be slow."""


@dataclass
class Handover:
    """The accounts of one run. `pace` is the seconds that blocks take for a step, or a guess."""

    pace: float
    block_seconds: float = 0
    hashlife_seconds: float = 0
    loss: float = 0
    """How far HashLife has fallen behind, in seconds. Earlier gains do not excuse it."""
    _last_pace: float = float("inf")

    @property
    def is_measured(self) -> bool:
        """Whether `pace` is more than a guess."""
        return self.block_seconds > 0

    def record_blocks(self, seconds: float, steps: int) -> None:
        """Note a stretch. The quicker of the last two counts, since either may have compiled."""
        self.block_seconds += seconds
        self.pace, self._last_pace = min(seconds / steps, self._last_pace), seconds / steps

    def record_hashlife(self, seconds: float, steps: int = 0) -> None:
        """Note a jump, or work that took no steps."""
        self.hashlife_seconds += seconds
        self.loss = max(0, self.loss + seconds - (steps and steps * self.pace))

    def is_expansion_cheap(self, cells: int) -> bool:
        """Whether blocks can be made of a tree in less time than it takes HashLife to start."""
        return cells * _CELL_SECONDS < _COMPILE_SECONDS

    def is_time_to_take_over(self, job: int, cells: int) -> bool:
        """Whether HashLife is due a turn in a job of so many steps. Its turns grow longer."""
        if not self.is_measured:
            is_long = job >= _LONG_JOB or (
                job >= _SHORT_JOB and self._allow(job) > _COMPILE_SECONDS
            )
            return is_long and not self.hashlife_seconds
        entry = _COMPILE_SECONDS * (not self.hashlife_seconds) + cells * _CELL_SECONDS
        return self._allow(job) > 2 * (self.loss + entry)

    def is_time_to_hand_back(self, job: int, cells: int, jump: int, seconds: float) -> bool:
        """Whether to give up a jump that has taken `seconds` so far."""
        entry = _COMPILE_SECONDS * (not self.is_measured) + cells * _CELL_SECONDS
        return self.loss + seconds - jump * self.pace > self._allow(job) + 2 * entry

    def _allow(self, job: int) -> float:
        return _SHARE * (self.block_seconds + job * self.pace)
