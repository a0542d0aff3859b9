"""The mistakes that people often make, each with an example and what to tell its writer."""

from typing import NamedTuple

HERE = "‸"
CLAUSE = "a clause reads `STATE -> OUTCOME when CONDITION`"
PROSE = "if this is prose, begin it with `#` or put the code in ```ca fences"
BARE_COLOR = 'put a colour in quotes, as in "#ff0000"; a bare `#` begins a comment'
_ARROW = f"write the arrow as `->`; {CLAUSE}"
_RULE = "a rule reads `rule NAME { … }` or `rule NAME = wolfram 30`"
_START = "a start is `random`, `all`, `single`, `picture`, `rle`, `cells`, `from` or `LAYER = …`"
_FILE_NAME = 'put a file\'s name in quotes, as in `import "life.ca"`'
_MOVE = "say where a move may go with `over CELLS`, as in `A to B over moore 3 -> swap`"
_UNFINISHED = "the line before is unfinished"
_CHANCE = "give a chance as `{STATE: 0.3}`"


class Mistake(NamedTuple):
    """An example, a regular expression for such lines, and advice.

    In the expression, ‸ stands where reading stopped. The mistake applies only if the parser
    could have taken `wanted` there. The first that applies is taken; a test tries every example.
    """

    example: str
    shape: str
    advice: str
    wanted: str | None = None


STRAY_CHARACTERS = (
    Mistake("Let's begin", r"[a-z]‸['’`]|\w \w+ \w+.*‸[.!?]$|‸`", PROSE),
    Mistake("rule r = “B3/S23”", r"‸[“”„‘’«»]", 'this is a curly quote; use a straight one, `"`'),
    Mistake('rule r = "B3/S23', r"""‸["']""", "this quote is never closed"),
    Mistake("rule r { a → b }", r"‸[→⇒⟶]|‸[–—−]>", _ARROW),
    Mistake("let n = 1 – 2", r"‸[–—−]", "this is a dash; write a minus as `-`"),
    Mistake("let n = 1 ≤ 2", r"‸[≤≥≠]", "write this comparison as `<=`, `>=` or `!=`"),
    Mistake("let n = !a", r"‸[!~¬]", "write `not`, or `!=` to compare"),
    Mistake("let n = a ? 1 : 0", r"‸\?", "write a choice as `A if CONDITION else B`"),
    Mistake("let n = a in 1...2", r"\.\.‸\.|‸…", "write a range with two dots, as in `2..3`"),
    Mistake("import life.ca", r"(rule.*=|import|from) .*\w‸\.\w+", _FILE_NAME),
)

_IN_EXPRESSIONS = (
    Mistake("let n = a =< 1", r"‸=[<>]|[<>] ‸=", "write `<=` or `>=`, with the `=` last"),
    Mistake("let n = a === 1", r"==‸=", "write `==`"),
    Mistake("let n = a <> 1", r"<‸>", "write `!=`"),
    Mistake("let n = a = 1", r"‸(=|is\b)", "compare with `==`", "COMPARE"),
    Mistake("let n = a || b", r"‸\|\||\|‸\|", "for `||` write `or`"),
    Mistake("let n = a && b", r"&‸&", "for `&&` write `and`"),
    Mistake("let n = a | b", r"‸\|", "for bits write `(A | B)`, and for conditions `or`"),
    Mistake("let n = 2 ** 3", r"\*‸\*", "write a power with `^`"),
    Mistake("let n = a between 2 and 3", r"‸(between|to)\b", "write `n in 2..3`", "and"),
    Mistake("let n = count a", r"\b(count|sum|cell)\s*‸[\w[]", "put the argument in `( )`"),
    Mistake("let n = 2a", r"\d‸[a-z(]", "to multiply, write `*`", "*"),
    Mistake("init random 30%", r"\d\s*%\s*‸", "write a share as a fraction of 1, such as 0.3"),
    Mistake("init random 0,3", r"\b0‸,\d", "write a decimal point, as in 0.3"),
)

_IN_CLAUSES = (
    Mistake("rule r { a => b }", r"‸(=+>|to\b|becomes\b)", _ARROW, "->"),
    Mistake("rule r { a -> n += 1 }", r"->.*[-+*/]‸=", "spell it out, as in `n = n + 1`"),
    Mistake("rule r { a --> b }", r"-‸->|- +‸>", _ARROW),
    Mistake("rule r { k = count(a) }", r"‸=.*[(+*]", "name a value with `let`", "->"),
    Mistake("rule r { a to b anywhere -> swap }", r"\bto\b.*‸(?!when)\w.*->", _MOVE, "over"),
    Mistake("rule r { a when n > 0 -> b }", r"‸(when\b|[:=]|\w)", CLAUSE, "->"),
    Mistake(
        "rule r { a -> b if n > 0 }", r"->.*\bif\b", f"for `if` write `when`; {CLAUSE}", "else"
    ),
    Mistake("rule r { if n > 0 then b }", r"‸(if|when)\b", CLAUSE, "let"),
    Mistake("rule r { a -> b; else a }", r"‸else\b", "for all other cases write `_ -> OUTCOME`"),
    Mistake("rule r { * -> a }", r"‸\*\s*->", "write `_` for any state"),
    Mistake("rule r { a -> b: 0.3 }", r"‸(:|with\b|prob|chance\b|at\b|\d*\.\d)", _CHANCE, "when"),
    Mistake("rule r { a -> {b = 0.3} }", r"->\s*\{[^:]*‸", _CHANCE, ":"),
    Mistake("rule r { a -> b, b -> a }", r"->.*‸.*->", "part clauses with `;` or a new line"),
    Mistake("rule r { a -> b when\nb -> a }", r"^\s*\w+\s*‸->", _UNFINISHED),
)

_IN_STATEMENTS = (
    Mistake("colors {\na: #ff0000\nb: #00ff00\n}", r"‸.*#[0-9a-f]{6}\b", BARE_COLOR),
    Mistake(
        "rule my-rule { }", r"^\s*rule \w+‸-", "a name has letters, digits and `_`, but no `-`"
    ),
    Mistake("rule r = B3/S23", r"^\s*rule\b[^{]*‸[/,-]", 'put a rule string in quotes: "B3/S23"'),
    Mistake("rule r = 30", r"^\s*rule\b[^{]*‸\d", f"a code names its family; {_RULE}"),
    Mistake("param p = 30%\nrule r { }", r"^\s*rule\b[^{=]*‸", _UNFINISHED, "%"),
    Mistake("rule r: a -> b", r"^\s*rule\b[^{=]*‸", _RULE),
    Mistake("a -> b", r"^\s*‸.*->", "a clause belongs in the braces of `rule NAME { … }`", "rule"),
    Mistake("}", r"‸[)}\]]", "it closes nothing", "rule"),
    Mistake("rule r { a ->\n}", r"^\s*‸\}", _UNFINISHED),
    Mistake("n = count(a)", r"^\s*‸\w+( \w+)?\s*=", "name a value with `let` or `param`", "rule"),
    Mistake("param a = 1, b = 2", r"^\s*(param|let)\b.*‸, *\w+ *=", "give each name its own line"),
    Mistake("boundary fixed", r"^\s*‸(boundary|edges|size)\b", "write `grid 64 x 32 periodic`"),
    Mistake("steps = 100", r"^\s*\w+\s*‸[=:]", "a statement's value follows its keyword directly"),
    Mistake("states a b", r"^\s*states\b.*‸\w", "list the states with commas: `states a, b`"),
    Mistake("grid 64, 32", r"^\s*grid\b.*\d\s*‸([,*\d]|by\b|x\d)", "write a size as `64 x 32`"),
    Mistake("neighborhood 8", r"^\s*neighborhood\s*‸\d", "write `moore` or `von_neumann`"),
    Mistake("neighborhood von-neumann", r"von[ ‸-]+neumann", "write `von_neumann`"),
    Mistake("step 100", r"^\s*step\s*‸\d", "the length of a run is `steps N`"),
    Mistake("init glider", r"^\s*init \w+\s*‸", _START, "from"),
    Mistake("layer age 0..9", r"^\s*layer \w+\s*‸", "write `layer NAME in 0..9`, or `… real`"),
    Mistake("init 0.3", r"^\s*init\s*‸[\d.{]", "a random start is `init random 0.3`"),
    Mistake("init random a 0.3", r"^\s*init random \w+ ?‸[:=\d]", "write `{STATE: 0.3}`"),
    Mistake("expect n > 0 at step 4", r"‸at step|at step ‸", "give the time as `after N steps`"),
)

_COMMENT = Mistake("// a comment", r"‸(//|/\*|%)|/‸\*|// [a-z]+ ‸\w", "a comment begins with `#`")

_COLORS = Mistake("colors a = red", r"^\s*colors\b.*\w *‸=", "write `colors { STATE: red }`")

MISPLACED_TOKENS = (_COMMENT, _COLORS, *_IN_CLAUSES, *_IN_EXPRESSIONS, *_IN_STATEMENTS)
