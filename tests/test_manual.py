"""The manual's examples run, and what it states of the code is so.

A page's `sh` and `python` blocks run in order in one scratch folder. A block under a comment that
holds a file's name is appended to that file. `console` blocks only illustrate.
"""

import re
import shlex
from pathlib import Path

import pytest

import cadsl
from cadsl.model import limits
from tests.command import cadsl_command

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^(?:<!-- (\S+) -->\n)?```(\S*)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def text_of(page):
    return page.read_text(encoding="utf-8")


def mark_if_slow(page):
    is_slow = page.parent.name == "tutorials" or page.stem in ("cnn", "guide")
    return pytest.param(page, marks=[pytest.mark.slow] if is_slow else [])


@pytest.mark.xdist_group("tensorflow")
@pytest.mark.parametrize(
    "page", [*map(mark_if_slow, PAGES)], ids=lambda page: page.relative_to(ROOT).as_posix()
)
def test_examples_run(page, folder):
    names = {}
    for file, language, code in BLOCK.findall(text_of(page)):
        if file:
            with (folder / file).open("a", encoding="utf-8") as saved:
                saved.write(code)
        elif language == "ca":
            cadsl.parse(code)
        elif language == "python":
            exec(compile(code, page.name, "exec"), names)
        elif language == "sh":
            for words in (shlex.split(line, comments=True) for line in code.splitlines()):
                if words[:1] == ["cadsl"]:
                    result = cadsl_command(shlex.join(words[1:]))
                    assert result.status == 0, f"{words}: {result.err}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(
        r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", BLOCK.sub("", text_of(page))
    ):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", text_of(target), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_every_limit_is_stated():
    stated = set(
        re.findall(
            r"^\| (.*) \| ([\d,]+) \|$", text_of(ROOT / "docs/reference/limits.md"), re.MULTILINE
        )
    )
    defined = [value for value in vars(limits).values() if isinstance(value, limits.Limit)]
    assert stated == {(limit.name, f"{limit.most:,}") for limit in defined}


def test_every_folder_of_source_is_a_package():
    assert all((file.parent / "__init__.py").exists() for file in ROOT.glob("cadsl/**/*.py"))
