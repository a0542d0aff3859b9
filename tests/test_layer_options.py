"""Layers given as options, in the API and on the command line."""

import numpy as np
import pytest
from PIL import Image

import cadsl
from cadsl import CadslError

FLOOD = """
states dry, wet
layer height given
rule flood { dry -> wet when height <= t }
init all dry
"""
HEIGHT = np.add.outer(np.arange(12) // 4, np.arange(16) // 4).astype(np.uint8)


@pytest.mark.parametrize("name", ["h.npy", "h.npz", "h.csv", "h.png", "h.tif"])
def test_a_layer_comes_from_any_file_of_frames(name, tmp_path):
    np.save(tmp_path / "h.npy", HEIGHT)
    np.savez(tmp_path / "h.npz", frames=HEIGHT * 0, height=HEIGHT)
    np.savetxt(tmp_path / "h.csv", HEIGHT, "%d", ",")
    for picture in ("h.png", "h.tif"):
        Image.fromarray(HEIGHT).save(tmp_path / picture)
    last = cadsl.parse(FLOOD).run(steps=3, final=True, layers={"height": tmp_path / name})
    assert np.array_equal(last, HEIGHT <= 2)


def test_layers_outlast_other_options_and_guard_their_files(tmp_path):
    np.save(file := tmp_path / "h.npy", HEIGHT)
    text = "param rise = 0\n" + FLOOD.replace("<= t", "<= t + rise")
    flood = cadsl.parse(text, layers={"height": file})
    assert np.array_equal(flood.run(steps=1, final=True, set={"rise": 3}), HEIGHT <= 3)
    with pytest.raises(CadslError, match="input"):
        flood.write(file)


@pytest.mark.parametrize(
    ("layers", "message"),
    [
        ({"height": np.zeros((3, 4))}, "`height` is 4x3, but the grid is 16x12"),
        ({"height": np.zeros(4)}, r"`height` has shape \(4,\)"),
        ({"height": np.where(HEIGHT == 1, np.nan, 0)}, "`height` is nan at x = 4, y = 0"),
        ({"height": "absent.npy"}, "absent.npy: for the layer `height`"),
        ({"hight": HEIGHT}, "did you mean `height`"),
        ({}, "--layer height=FILE"),
    ],
)
def test_a_bad_layer_is_named(layers, message):
    with pytest.raises(CadslError, match=message):
        cadsl.parse(FLOOD).run(size="16x12", layers=layers)
