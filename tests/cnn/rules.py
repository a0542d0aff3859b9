"""Specs that the network tests share."""

BOSCO = "R5,C0,M1,S34..58,B34..45,NM"

ELEMENTARY = (30, 54, 60, 90, 105, 110, 150, 184)
EIGHT_RULES = "\n".join(
    [
        "states 2\ngrid 32 periodic",
        *(f"rule r{code} = wolfram {code}" for code in ELEMENTARY),
        "allocate random " + ", ".join(f"r{code}" for code in ELEMENTARY),
    ]
)

_MANY_CLAUSES = "\n".join(
    f"_ -> {i % 5} when cell(-1) == {i % 17} and cell(1) + cell(2) == {i % 23}" for i in range(70)
)

AWKWARD = {
    "long code": """
        states 3; grid 16
        neighborhood digits = { -3: 729, -2: 243, -1: 81, 0: 27, 1: 9, 2: 3, 3: 1 }
        rule r { _ -> sum(digits) * sum(digits) // 7 % 3 }""",
    "sums past float32": """
        states 256; grid 16 reflect
        neighborhood heavy = { -1: 1000003, 1: -777777, 2: 5 }
        rule r { _ -> sum(heavy) % 251 }""",
    "wide values": """
        states 7, -1001, 333333; grid 16 fixed 333333
        rule a { _ -> max(cell(-1), cell(1)) when sum() > 0 }
        rule b { 7 -> -1001; _ -> cell(2) }
        allocate random a, b""",
    "cyclic by cell": """
        states 255; outside -1; grid 16 x 12
        rule r { _ -> (self + 1) % 255 when count((self + 1) % 255) >= 1 }""",
    "cyclic by state": """
        states 5; grid 16 x 12; neighborhood moore 3
        rule r { _ -> (self + 1) % 5 when count((self + 1) % 5) >= 9 }""",
    "products": """
        states 256; grid 16
        rule r { _ -> (cell(-1) * cell(1) + self * cell(2) // cell(-2)) % 256
                 when cell(-2) > 0 }""",
    "guarded faults": """
        states 100; grid 16
        let far = cell(2) - cell(-2)
        rule r {
          _ -> table(far, 1) "5 70000001 / 7 9 / 3 -20000003" % 97 when far in 0..2 and self > 50
          _ -> 1 // 0 when cell(1) > 100
          _ -> cell(-1)
        }""",
    "many clauses": f"states 24\ngrid 16\nrule r {{\n{_MANY_CLAUSES}\n}}",
    "many probabilities": """
        states 2; grid 16 x 12; neighborhood moore 9
        rule r { _ -> {1 - self: 1 / (1 + exp(count(1) / 50 - 3))} }""",
    "chance by a varying count": """
        states 12; grid 16 x 12; neighborhood von_neumann
        let up = (self + 1) % 12
        let gain = count(up) - count(self)
        rule r { _ -> {up: min(1, exp(gain))} when sqrt(self + cell(1, 0)) > 1.5 }""",
    "rules apart": """
        states 2; grid 16 x 12
        rule a = "R5,C0,M1,S34..58,B34..45,NM"
        rule b = "R4,C0,M1,S41..81,B41..81,NM"
        rule c = "B2-a/S12"
        rule d { _ -> 1 }
        allocate random a, b, c, d""",
    "one state": "states only = 5; grid 16; rule r { _ -> only }",
    "no frame read": "states 2; grid 16; rule r { _ -> previous }",
    "every input": """
        states 3; grid 10 x 6
        rule a { _ -> {previous: 0.3, cell(1, 0): 0.1 * count(1 in von_neumann)} }
        rule b { _ -> {(self + 1) % 3: 0.5} }
        allocate random a, b per sample per step
        step allocated then b
        update checkerboard""",
}

AWKWARD_LAYERS = {
    "wide layers": """
        layer big in 0..4294967295; layer signed in -2147483648..2147483647; grid 12 fixed
        neighborhood heavy = { -1: 100000007, 1: -3 }
        init big = 4294967295 - x; init signed = x - 2147483648
        rule r {
          _ -> big = (big * 3 + sum(big over heavy) + sum(other.big)) % 4294967296,
               signed = clamp(-signed(1) + (1 << big % 40), -2147483648, 2147483647)
        }""",
    "exact quotients": """
        layer h real; layer n in 0..999; layer m in -99..99; grid 40
        init h = 49 * x
        rule r {
          _ -> n = clamp(floor(h / 49), 0, 999), m = clamp(round(sqrt(h - 99)), -99, 99)
        }""",
    "names of the model's own": """
        states 7, -2, 3; grid 6 x 4 reflect
        layer state in 0..3; layer phase in 0..3; layer boundary real; layer Frames in 0..1
        layer ρ real; layer Phase real
        rule r { 7 -> 3, state = phase, phase = (state(1, 0) + 1) % 4, boundary = 0.1 }""",
    "only constants": "layer u real; layer n in 2..5; grid 5; rule r { _ -> u = 0.1, n = 3 }",
    "allocated blocks": """
        states 2; layer age in 0..3; grid 6 x 4 fixed, periodic
        rule left { [a b; c d] -> [b d; a c] }
        rule right { [a b; c d] -> {[c a; d b]: 0.5} }
        init age = x % 4
        allocate random left, right""",
    "one cell at random": """
        states 2; grid 5 x 4 x 3 periodic, fixed, reflect; init single
        rule r { 0 -> 1 when distance(1) < 2 + t }
        step r at random""",
}
