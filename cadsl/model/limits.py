"""How large an input may be. `docs/reference/limits.md` states these for users."""

from dataclasses import dataclass

from cadsl.model.errors import LimitError, Location


@dataclass(frozen=True)
class Limit:
    """The most of something that cadsl accepts."""

    name: str
    most: int

    def check(self, amount: float, location: Location | None = None) -> None:
        """Refuse `amount` if it is past the limit."""
        if amount > self.most:
            shown = f"{int(amount):,}" if amount < 10**30 else "more than 10^30"
            raise LimitError(f"{self.name}: {shown} is past the limit of {self.most:,}", location)


# Specs and rules
SPEC_BYTES = Limit("bytes in a spec or rule file", 8 << 20)
SPEC_TOKENS = Limit("words and symbols in a spec", 200_000)
NESTING = Limit("levels of nesting", 100)
IMPORT_DEPTH = Limit("specs in a chain of imports", 8)
LITERAL_DIGITS = Limit("digits in a number", 4_000)
MAGNITUDE = Limit("size of a value in an expression", 1 << 62)
EXPRESSION_NODES = Limit("terms in a rule", 200_000)
SPELLED_TERMS = Limit("terms that a rule spells out for its neighbors, one by one", 1 << 15)
TURN_TERMS = Limit("terms in a cell's turn, where layers or moves are updated in place", 10_000)
SPELLED_CELLS = Limit("cells of neighborhoods that a rule shifts or weighs", 1 << 20)
STATES = Limit("states", 256)
RULES = Limit("rules in one automaton", 256)
RADIUS = Limit("radius", 500)
NEIGHBORS = Limit("cells in a neighborhood", 1 << 20)
DIAGRAM_ENTRIES = Limit("entries in a decision diagram (nodes times branches)", 1 << 23)
DIAGRAM_WORK = Limit("entries met in building a decision diagram from expressions", 1 << 23)
TABLE_ROWS = Limit("rows in a rule table, with variables and symmetries spelled out", 1 << 18)
TABLE_WORK = Limit("bytes of row sets met in building a rule table's diagram", 1 << 29)

# Runs
GRID_SIDE = Limit("cells along one axis", 1 << 26)
CELLS = Limit("cells in one frame of all samples", 1 << 30)
HISTORY_BYTES = Limit("bytes of frames held in memory", 1 << 33)
STEPS = Limit("steps", 1 << 48)
LISTED_CELLS = Limit("live cells of a quadtree listed one by one", 1 << 27)
TREE_SIDE = Limit("cells along one axis of a quadtree", 1 << 60)
HASHLIFE_BYTES = Limit("bytes of HashLife's nodes, with room to step them", 1 << 30)
ROUNDS = Limit("rounds of a rule `until stable` in one step", 1 << 16)
MOVE_NEIGHBORS = Limit("neighbors that one move chooses among", 128)
LAYERS = Limit("layers", 256)
LAYER_BYTES = Limit("bytes of variable layers in one frame of all samples", 1 << 33)
SEED = Limit("seed", (1 << 64) - 1)

# Files
DECODED_BYTES = Limit("bytes decoded from one file", 1 << 30)
TEXT_BYTES = Limit("bytes in a text file of cells", 1 << 27)
TEXT_LINES = Limit("lines in a table of cells, or a macrocell, MCell or Life 1.05 file", 1 << 21)
TEXT_COLUMNS = Limit("columns in a table of cells", 1 << 21)
PATTERN_CELLS = Limit("live cells in a pattern", 1 << 25)
RASTER_PAGES = Limit("pages in a TIFF", (1 << 16) - 1)
RASTER_BANDS = Limit("frames in a TIFF to write", (1 << 16) - 1)
ARRAY_CHUNKS = Limit("chunks in a NetCDF or Zarr array", 1 << 17)
PICTURE_PIXELS = Limit("pixels in a picture to read", 1 << 26)
PIXELS_DECODED = Limit("pixels in all the frames of a picture or film", 1 << 33)
PIXELS = Limit("pixels in a picture to write", 1 << 27)
GIF_SIDE = Limit("pixels along a side of a GIF", (1 << 16) - 1)

# Discovery
SEARCH_WINDOW = Limit("cells within the radius that discovery searches", 1_024)
GAP = Limit("steps in a gap between frames", 1_000)

# Networks
NETWORK_WEIGHTS = Limit("weights in a network", 1 << 25)
NETWORK_LAYERS = Limit("layers and operations in a network", 4_000)
NETWORK_DEPTH = Limit("layers on one path through a network", 750)
NETWORK_VALUE = Limit("size of a value that a network computes", (1 << 31) - 1)
NETWORK_STATE = Limit("size of a state's value in a float32 network", 1 << 22)

# Measures and sweeps
MEASURED_FRAMES = Limit("frames measured or stored for one run (thin them with --every)", 1 << 24)
SWEEP_SETTINGS = Limit("settings in one sweep (rules times parameters times allocations)", 1 << 21)
SWEEP_SPECS = Limit("settings of a sweep that are read one by one, and not as a family", 100_000)
FAMILY_ENTRIES = Limit("entries in all tables of a family of rules", 1 << 28)
FORECAST_SAMPLES = Limit("runs in one forecast", 1 << 21)
SWEEP_RUNS = Limit("runs in one sweep", 1 << 32)
