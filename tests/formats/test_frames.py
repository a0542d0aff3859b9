import io
import re
import zipfile

import numpy as np
import pytest

from cadsl.formats.arrays.numpy_files import read_archive
from cadsl.formats.frames import read_frames
from cadsl.model.errors import CadslError, LimitError

CELLS = [[0, 1, 1, 0], [1, 0, 0, 1], [0, 0, 1, 1]]
CSV = "0,1,1,0\n1,0,0,1\n0,0,1,1\n"
TEXTS = {
    "commas": CSV,
    "Windows": "\ufeff" + CSV.replace("\n", "\r\n"),
    "semicolons": CSV.replace(",", ";"),
    "decimal commas": CSV.replace(",", ",0;").replace("\n", ",0\n"),
    "tabs": CSV.replace(",", "\t"),
    "blanks": " " + CSV.replace(",", "   "),
    "digits": CSV.replace(",", ""),
    "quoted": re.sub(r"(\d)", r'"\1"', CSV),
    "savetxt": "# made by NumPy\n" + re.sub(r"(\d)", r"\1.000000e+00", CSV).replace(",", " "),
    "truth values": CSV.replace("0", "FALSE").replace("1", "True"),
    "title and header": "Rule 30, run 2\n\nx0,x1,x2,x3\n" + CSV,
    "a year for a title": "2024\n" + CSV,
    "padded": "My run,,,,,\n" + CSV.replace("\n", ",,\n") + ",,,,,\n",
    "stray empty row": CSV.replace("\n", "\n,,,\n", 1),
    "double spaced": CSV.replace("\n", "\n\n"),
    "pandas": ",0,1,2,3\n0,0,1,1,0\n1,1,0,0,1\n2,0,0,1,1\n",
    "pandas without index": "0,1,2,3\n" + CSV,
    "named index": "step,0,1,2,3\n0,0,1,1,0\n1,1,0,0,1\n2,0,0,1,1\n",
    "index last": "a,b,c,d,step\n0,1,1,0,0\n1,0,0,1,1\n0,0,1,1,2\n",
    "units": "time,a,b,c,d\ns,-,-,-,-\n0,0,1,1,0\n,1,0,0,1\n2,0,0,1,1\n",
    "uneven times": "t,a,b,c,d\n0,0,1,1,0\n5,1,0,0,1\n7,0,0,1,1\n",
    "pandas with names": ",a,b,c,d\n0,0,1,1,0\n1,1,0,0,1\n2,0,0,1,1\n",
    "pandas, sorted": ",0,1,2,3\n7,0,1,1,0\n2,1,0,0,1\n2,0,0,1,1\n",
    "pandas, saved twice": ",Unnamed: 0,0,1,2,3\n0,0,0,1,1,0\n1,1,1,0,0,1\n2,2,0,0,1,1\n",
    "years": "year,a,b,c,d\n1990,0,1,1,0\n1995,1,0,0,1\n2001,0,0,1,1\n",
    "R table": '"V1" "V2" "V3" "V4"\n"1" 0 1 1 0\n"2" 1 0 0 1\n"3" 0 0 1 1\n',
    "R": '"","V1","V2","V3","V4"\n"1",0,1,1,0\n"2",1,0,0,1\n"3",0,0,1,1\n',
    "labels": "t0,0,1,1,0\nt1,1,0,0,1\nt2,0,0,1,1\n",
    "Mathematica": "{{0,1,1,0},\n {1,0,0,1}, {0,0,1,1}}",
    "printed": "[[0 1 1 0]\n [1 0 0 1]\n [0 0 1 1]]\n",
}


def read(folder, name, content):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    (frames,) = read_frames([folder / name])
    return frames


def npy(array, **options):
    file = io.BytesIO()
    np.save(file, array, **options)
    return file.getvalue()


def npy_header(shape):
    file = io.BytesIO()
    header = {"descr": "|u1", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(file, header)
    return file.getvalue()


@pytest.mark.parametrize("kind", TEXTS)
def test_text_as_people_save_it(tmp_path, kind):
    assert read(tmp_path, "a.csv", TEXTS[kind]).array.tolist() == CELLS


@pytest.mark.parametrize("between", ["\n", "\n\n", ",,,\n", "t = 1\n", "\n# frame 2\n"])
def test_blank_lines_and_titles_part_frames(tmp_path, between):
    assert read(tmp_path, "a.csv", CSV + between + CSV).array.tolist() == [CELLS, CELLS]


def test_labels_and_blanks_are_kept(tmp_path):
    assert read(tmp_path, "a.csv", "-1,255\n1,0\n").array.tolist() == [[-1, 255], [1, 0]]
    assert read(tmp_path, "a.txt", "0 1 2\n1 2 0\n2 2 1\n").array.shape == (3, 3)
    assert read(tmp_path, "a.txt", "0010\n").array.tolist() == [0, 0, 1, 0]
    holes = read(tmp_path, "a.csv", "1,,0\nNA,1,\n0,nan,1\n").array
    np.testing.assert_equal(holes, [[1, np.nan, 0], [np.nan, 1, np.nan], [0, np.nan, 1]])


@pytest.mark.parametrize(
    ("text", "headers"),
    [
        ("10,0,1,1,0\n20,1,0,0,1\n30,0,0,1,1\n", "column"),
        ("a,b,c,d,e\n1,0,1,1,0\n2,1,0,0,1\n3,0,0,1,1\n", "column"),
        ("t,a,b,c,d\n1,0,1,1,0\n1,1,0,0,1\n0,0,0,1,1\n", "column"),
        ("1,2,3,4\n" + CSV, "row"),
        ("0,1,2,3,4\n1,0,1,1,0\n2,1,0,0,1\n3,0,0,1,1\n", "both"),
    ],
)
def test_a_line_that_may_be_an_index_or_cells_is_ambiguous(tmp_path, text, headers):
    with pytest.raises(CadslError, match=r"a\.csv: this file is ambiguous.*--headers"):
        read(tmp_path, "a.csv", text)
    assert read_frames([tmp_path / "a.csv"], headers=headers)[0].array.tolist() == CELLS
    assert read_frames([tmp_path / "a.csv"], headers="none")[0].array.size > np.size(CELLS)


@pytest.mark.parametrize(
    ("text", "headers"),
    [("0,9,8,7,9\n1,8,9,9,7\n2,7,7,9,8\n3,9,9,8,8\n", "column"),
     ("0,1,2,3\n9,8,7,9\n8,9,9,7\n7,7,9,8\n9,9,8,8\n", "row")],
)  # fmt: skip
def test_a_count_is_ambiguous_among_many_states_too(tmp_path, text, headers):
    with pytest.raises(CadslError, match=f"ambiguous: its first {headers}"):
        read(tmp_path, "a.csv", text)
    assert read_frames([tmp_path / "a.csv"], headers=headers)[0].array.shape == (4, 4)


@pytest.mark.parametrize(
    ("text", "cells"),
    [
        ("30,10,5,1\n" + CSV, CELLS),
        ("a,b\n0,1\n1,1\n", [[0, 1], [1, 1]]),
        ("5,6,7,8\n" + CSV + "\n5,6,7,8\n" + CSV, [CELLS, CELLS]),
        ("5,6,7,8\n" + CSV + "\n" + CSV, [CELLS, CELLS]),
    ],
)
def test_a_stated_header_is_one_row_whatever_it_holds(tmp_path, text, cells):
    (tmp_path / "a.csv").write_text(text)
    assert read_frames([tmp_path / "a.csv"], headers="row")[0].array.tolist() == cells


def test_one_row_from_pandas_loses_its_index(tmp_path):
    assert read(tmp_path, "a.csv", ",0,1,2,3\n0,1,1,0,1\n").array.tolist() == [1, 1, 0, 1]


def test_what_is_skipped_is_noted(tmp_path):
    assert read(tmp_path, "a.csv", CSV).notes == []
    assert len(read(tmp_path, "a.csv", "Run 1\n" + TEXTS["pandas"]).notes) == 3


@pytest.mark.parametrize("dtype", [bool, ">i4", np.float32, np.uint8])
def test_arrays_come_as_stored(tmp_path, dtype):
    array = np.asfortranarray(np.array(CELLS, dtype))
    np.testing.assert_array_equal(read(tmp_path, "a.npy", npy(array)).array, array, strict=True)


def test_picking_from_an_archive(tmp_path):
    np.savez(tmp_path / "one.npz", anything=CELLS)
    np.savez(tmp_path / "run.npz", start=CELLS[0], frames=CELLS)
    np.savez_compressed(tmp_path / "two.npz", first=CELLS[0], second=CELLS)
    runs = read_frames([tmp_path / "one.npz", tmp_path / "run.npz", f"{tmp_path}/two.npz:second"])
    assert [run.array.tolist() for run in runs] == [CELLS] * 3
    assert list(read_archive(tmp_path / "two.npz")) == ["first", "second"]
    with pytest.raises(CadslError, match=r"first, second; pick one, as in two\.npz:first"):
        read_frames([tmp_path / "two.npz"])
    with pytest.raises(CadslError, match="did you mean `second`"):
        read_frames([f"{tmp_path}/two.npz:secnod"])


def test_a_folder_of_tables_is_one_run_in_natural_order(tmp_path):
    for step in (10, 2, 1):
        np.savetxt(tmp_path / f"t{step}.csv", np.full((2, 2), step), delimiter=",")
    assert read_frames([tmp_path])[0].array[:, 0, 0].tolist() == [1, 2, 10]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", "", "no rows of numbers"),
        ("a.csv", CSV + "0,1\n", "a.csv:4:1: this row has 2 cells"),
        ("a.csv", CSV + "0\n", "a.csv:4:1: this row has 1 cells"),
        ("a.csv", CSV + "0,l,1,0\n" + CSV, "a.csv:4:3: `l` is no number"),
        ("a.csv", "O,1,1,0\n" + CSV, "`O` is no number"),
        ("a.txt", "0110\n1O01\n0011\n", "`O` is no number"),
        ("a.csv", CSV + "\n" + CSV + "\n0,1,1,0\n", "a.csv:9:1: this frame has 1 rows"),
        ("a.csv", "#DIV/0!,1,1,0\n" + CSV, "`#DIV/0!` is no number"),
        ("a.csv", CSV.replace("\n", ",seen\n"), "`seen` is no number"),
        ("a.csv", CSV + "\n" + CSV.replace("\n", ",1\n"), "this row has 5 cells"),
        ("a.csv", CSV.encode("utf-16"), "UTF-16"),
        ("a.txt", "{{0,1},{1}}", "ragged"),
        ("a.npy", CSV, "no .npy array"),
        ("a.npy", npy(np.zeros((50, 50)))[:-1], "truncated"),
        ("a.npy", npy_header((10**6, 10**6)) + b"\0", "states 1,000,000,000,000 bytes"),
        ("a.npy", npy(np.array([{}]), allow_pickle=True), "pickled"),
        ("a.npy", npy(np.array(["a"])), "whole numbers"),
        ("a.npy", npy(np.zeros((0, 4))), "no frames"),
        ("a.npz", npy(np.zeros(3)), "no .npz"),
        ("a.png", CSV, "no picture"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_faults_name_the_file_and_the_cause(tmp_path, name, content, cause):
    with pytest.raises(CadslError, match=re.escape(cause)) as caught:
        read(tmp_path, name, content)
    assert caught.value.location.file.endswith(name)


def test_a_missing_file_and_an_empty_folder(tmp_path):
    with pytest.raises(CadslError, match=r"gone\.npz: there is no such file"):
        read_frames([tmp_path / "gone.npz"])
    with pytest.raises(CadslError, match="no pictures"):
        read_frames([tmp_path])


def test_an_archive_that_unpacks_to_too_much_is_refused_unread(tmp_path):
    with zipfile.ZipFile(tmp_path / "bomb.npz", "w") as archive:
        archive.writestr("frames.npy", npy_header((10**5, 10**5)) + bytes(10**4))
        archive.getinfo("frames.npy").file_size = 10**10 + 128
    with pytest.raises(LimitError, match="bytes decoded"):
        read_frames([tmp_path / "bomb.npz"])
