"""Tuned versions of the layered models, in NumPy, SciPy, CAX and Numba.

Each function takes the start and returns what steps it, so that nothing but the steps is timed.
Arrays are float32 or bytes, and whatever does not change is worked out beforehand.
"""

import numba
import numpy as np
from scipy import fft

MOORE = [(dx, dy) for dy in (-1, 0, 1) for dx in (-1, 0, 1) if dx or dy]
LAPLACIAN = np.array([[0.05, 0.2, 0.05], [0.2, -1, 0.2], [0.05, 0.2, 0.05]], np.float32)
FEED, KILL = 0.0367, 0.0649


def wrap(padded):
    padded[0], padded[-1] = padded[-2], padded[1]
    padded[:, 0], padded[:, -1] = padded[:, -2], padded[:, 1]


def shift(padded, dx, dy):
    height, width = padded.shape
    return padded[1 + dy : height - 1 + dy, 1 + dx : width - 1 + dx]


def scipy_lenia(start, radius=13):
    y, x = (np.fft.fftfreq(side, 1 / side) for side in start.shape)
    r = np.hypot(y[:, None], x)
    ring = np.exp(-(((r / radius - 0.5) / 0.15) ** 2) / 2) * (r > 0) * (r < radius + 0.5)
    spectrum = (fft.rfft2(ring / ring.sum()).real / (0.015 * 2**0.5)).astype(np.float32)

    def run(steps):
        u = start.copy()
        for _ in range(steps):
            waves = fft.rfft2(u)
            waves *= spectrum
            growth = fft.irfft2(waves, u.shape, overwrite_x=True)
            growth -= 0.15 / (0.015 * 2**0.5)
            growth *= -growth
            np.exp(growth, out=growth)
            growth *= 0.2
            u += growth
            u -= 0.1
            np.clip(u, 0, 1, out=u)
        return u

    return run


def cax_lenia(start, radius=13):
    import jax.numpy as jnp
    from cax.cs.lenia import Lenia
    from cax.cs.lenia.growth import GrowthParams
    from cax.cs.lenia.kernel import KernelParams
    from cax.cs.lenia.rule import LeniaRuleParams

    kernel = KernelParams(r=jnp.ones(1), b=jnp.ones((1, 1)))
    growth = GrowthParams(mean=jnp.array([0.15]), std=jnp.array([0.015]))
    rule = LeniaRuleParams(jnp.zeros(1, int), jnp.zeros(1, int), jnp.ones(1), kernel, growth)
    lenia, state = Lenia(start.shape, 1, R=radius, T=10, rule_params=rule), start[..., None]
    return lambda steps: np.asarray(lenia(jnp.asarray(state), num_steps=steps))[..., 0]


def numpy_gray_scott(u0, v0):
    """The planes are flat, so that every operation runs over contiguous memory."""
    pitch = u0.shape[1] + 2

    def diffuse(padded, rate, keep):
        flat = padded.ravel()
        # 0.05 [1 4 1] by [1 4 1] is the Laplacian, but for 1.8 at the centre.
        rows = flat[:-2] + flat[2:]
        rows += 4 * flat[1:-1]
        total = rows[: -2 * pitch] + rows[2 * pitch :]
        total += 4 * rows[pitch:-pitch]
        total *= 0.05 * rate
        inner = flat[pitch + 1 : -pitch - 1]
        inner *= keep - 1.8 * rate
        inner += total

    def run(steps):
        padded = [np.pad(one, 1, "wrap") for one in (u0, v0)]
        u, v = (one.ravel()[pitch + 1 : -pitch - 1] for one in padded)
        for _ in range(steps):
            reaction = u * v
            reaction *= v
            diffuse(padded[0], 1, 1 - FEED)
            diffuse(padded[1], 0.5, 1 - FEED - KILL)
            u += FEED
            u -= reaction
            v += reaction
            for one in padded:
                wrap(one)
        return shift(padded[1], 0, 0)

    return run


def cax_gray_scott(u0, v0):
    """CAX has no such model, so this is a `ComplexSystem` of shifted slices, which XLA fuses."""
    import jax.numpy as jnp
    from cax.core import ComplexSystem

    def laplacian(plane):
        padded = jnp.pad(plane, 1, "wrap")
        return sum(LAPLACIAN[1 + dy, 1 + dx] * shift(padded, dx, dy) for dx, dy in MOORE) - plane

    class GrayScott(ComplexSystem):
        def _step(self, state, input=None, *, sow=False):
            u, v = state
            reaction = u * v * v
            return (
                u + laplacian(u) - reaction + FEED * (1 - u),
                v + laplacian(v) / 2 + reaction - (FEED + KILL) * v,
            )

    system = GrayScott()
    return lambda steps: np.asarray(system((jnp.asarray(u0), jnp.asarray(v0)), num_steps=steps)[1])


def numpy_prisoners(start, b=1.85):
    """The best payoff of each kind nearby, by separable maxima. No two kinds tie above 0."""

    def gather(join, plane):
        padded = np.pad(plane, 1, "wrap")
        rows = join(join(padded[:, :-2], padded[:, 2:]), padded[:, 1:-1])
        return join(join(rows[:-2], rows[2:]), rows[1:-1])

    def run(steps):
        defects = start.astype(bool)
        for _ in range(steps):
            partners = gather(np.add, (~defects).view(np.uint8))
            tempted = gather(np.maximum, partners * defects) * np.float32(b)
            defects = tempted >= gather(np.maximum, partners * ~defects)
        return defects.view(np.uint8)

    return run


def numpy_fire(start, height, spread=0.3, climb=2.0, wind=0.7):
    """Each direction's share of the risk is worked out once."""
    ground, shares = np.pad(height, 1), []
    for dx, dy in MOORE:
        r = np.hypot(dx, dy)
        slope = np.minimum((height - shift(ground, dx, dy)) / r, 20)
        shares.append((spread * np.exp(climb * slope - wind * dx / r) / r).astype(np.float32))

    def run(steps):
        rng, padded = np.random.default_rng(0), np.pad(start, 1, constant_values=2)
        cells = shift(padded, 0, 0)
        for _ in range(steps):
            burning, risk = padded == 1, np.zeros(start.shape, np.float32)
            for (dx, dy), share in zip(MOORE, shares, strict=True):
                risk -= share * shift(burning, dx, dy)
            catches = rng.random(start.shape, np.float32) >= np.exp(risk, out=risk)
            cells += (catches & (cells == 0)) | shift(burning, 0, 0)
        return cells

    return run


@numba.njit(inline="always")
def _draw(state):
    """SplitMix64: the next state, and 32 random bits. It is quicker than Numba's own generator."""
    state += np.uint64(0x9E3779B97F4A7C15)
    bits = (state ^ state >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return state, np.int64(bits >> np.uint64(32))


@numba.njit(inline="always")
def _propose_exchange(cells, y, x, state, chances):
    """Where a spin would go, which is its own place if it stays. Sides are powers of two."""
    mask = len(cells) - 1
    state, bits = _draw(state)
    axis, sign = bits & 1, (bits & 2) - 1
    v, u = (y + axis * sign) & mask, (x + (1 - axis) * sign) & mask
    if cells[v, u] == cells[y, x]:
        return state, y, x
    here = cells[y - 1 & mask, x] + cells[y + 1 & mask, x] + cells[y, x - 1 & mask]
    there = cells[v - 1 & mask, u] + cells[v + 1 & mask, u] + cells[v, u - 1 & mask]
    lead = np.int64(here + cells[y, x + 1 & mask]) - np.int64(there + cells[v, u + 1 & mask])
    if bits < chances[4 + (lead if cells[y, x] else -lead)]:
        return state, v, u
    return state, y, x


@numba.njit(inline="always")
def _propose_removal(cells, y, x, state, _):
    """Where a person would move, which is their own place if they stay."""
    mask, kind = len(cells) - 1, cells[y, x]
    if not kind:
        return state, y, x
    like = others = -1
    for dy in range(-1, 2):
        for dx in range(-1, 2):
            seen = cells[y + dy & mask, x + dx & mask]
            like += seen == kind
            others += seen != 0
    if 5 * like >= 2 * max(others, 1):
        return state, y, x
    empty = 0
    for dy in range(-2, 3):
        for dx in range(-2, 3):
            empty += cells[y + dy & mask, x + dx & mask] == 0
    state, bits = _draw(state)
    left = bits * empty >> 32
    for dy in range(-2, 3):
        for dx in range(-2, 3):
            left -= cells[y + dy & mask, x + dx & mask] == 0
            if left < 0:
                return state, y + dy & mask, x + dx & mask
    return state, y, x


def _make_loops(propose):
    @numba.njit
    def in_random_order(cells, steps, chances):
        side, state = len(cells), np.uint64(1)
        order, bits = np.arange(cells.size).astype(np.int32), int(np.log2(side))
        for _ in range(steps):
            for i in range(cells.size - 1, 0, -1):
                state, drawn = _draw(state)
                j = drawn * (i + 1) >> 32
                order[i], order[j] = order[j], order[i]
            for place in order:
                y, x = place >> bits, place & side - 1
                state, v, u = propose(cells, y, x, state, chances)
                cells[y, x], cells[v, u] = cells[v, u], cells[y, x]
        return cells

    @numba.njit
    def in_parallel(cells, steps, chances):
        """Movers are listed with their priorities, and move if they hold both their claims."""
        side, state, flat = len(cells), np.uint64(1), cells.reshape(-1)
        claims, moves = np.zeros(cells.size, np.uint32), np.empty((cells.size, 3), np.uint32)
        for _ in range(steps):
            count = 0
            for y in range(side):
                for x in range(side):
                    state, v, u = propose(cells, y, x, state, chances)
                    if v != y or u != x:
                        state, priority = _draw(state)
                        here, there = y * side + x, v * side + u
                        moves[count, 0], moves[count, 1], moves[count, 2] = here, there, priority
                        claims[here] = max(claims[here], priority)
                        claims[there] = max(claims[there], priority)
                        count += 1
            for i in range(count):
                here, there, priority = moves[i, 0], moves[i, 1], moves[i, 2]
                if claims[here] == priority and claims[there] == priority:
                    flat[here], flat[there] = flat[there], flat[here]
            claims[:] = 0
        return cells

    return {"random_order": in_random_order, "synchronous": in_parallel}


def numba_moves(model, scheme, start, temperature=6.0):
    loop = _make_loops({"kawasaki": _propose_exchange, "schelling": _propose_removal}[model])[
        scheme
    ]
    costs = 4 * (np.arange(9) - 4) + 4
    chances = (np.minimum(1, np.exp(-costs / temperature)) * 2**32).astype(np.int64)
    return lambda steps: loop(start.copy(), steps, chances)
