"""The specs that come with the project: the gallery, and the examples in the reference."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
GALLERY = sorted((ROOT / "specs").glob("*.ca"))


def code_blocks(path):
    return re.findall(r"^```ca\n(.*?)^```", path.read_text(encoding="utf-8"), re.M | re.S)


REFERENCE = [
    code
    for page in ("language", "layers")
    for code in code_blocks(ROOT / f"docs/reference/{page}.md")
]
BARE_SPECS = REFERENCE + ["".join(code_blocks(path)) for path in GALLERY]
