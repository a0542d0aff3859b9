"""Facts about the grammar's tokens that several steps need."""

END = "_END"
"""The terminal that ends a statement."""

RESERVED = frozenset({"and", "or", "not", "if", "else", "in", "when", "then", "let"})
"""The keywords that cannot serve as names."""

SHAPE_WORDS = ("moore", "von_neumann", "hex", "disc", "radius")

ARITIES = {"random": 0, "normal": 0, "atan2": 2, "clamp": 3}
"""How many numbers a function takes, where that is fixed and is not one."""

FUNCTIONS = (
    *("abs", "exp", "log", "sqrt", "tanh", "logistic", "sin", "cos", "tan"),
    *("floor", "ceil", "round", "min", "max", "table", "diagram", *ARITIES),
    *("cell", "previous", "count", "sum", "best", "pick", "mean", "total"),
    *("population", "density", "distance", "clusters", "largest_cluster"),
)
