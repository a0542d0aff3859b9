import json

from editors import generate


def test_the_highlighters_know_todays_language():
    for path, text in {
        generate.WORDS: generate.format_words(),
        **generate.format_grammars(),
    }.items():
        assert path.read_text(encoding="utf-8") == text, "run `python editors/generate.py`"


def test_the_extension_names_its_grammars_rightly():
    folder = generate.SYNTAXES.parent
    for entry in json.loads((folder / "package.json").read_text())["contributes"]["grammars"]:
        assert json.loads((folder / entry["path"]).read_text())["scopeName"] == entry["scopeName"]
