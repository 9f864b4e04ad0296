"""A file that cannot be read gets a message with the place and the cure."""

import bz2
import gzip
import re
import struct

import numpy as np
import pytest

import anymat as am

MARKET = "%%MatrixMarket matrix coordinate real general\n"


def npy_claiming(shape):
    header = f"{{'descr': '<f4', 'fortran_order': False, 'shape': {shape}}}".encode()
    return b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header + bytes(64)


REFUSALS = [
    ("1 1:1\n\n1 2:x\n", r"line 3: the value in '2:x' is not a number"),
    ("1 1:1 2:1\n1 3\n", r"line 2: '3' is not index:value"),
    ("1 1:1\n1 -3:1\n", r"line 2: '-3:1' is not index:value"),
    ("1 2147483647:1\n", r"line 1: .* above the limit of 2147483646"),
    ("1 1:1 18446744073709551617:1\n", r"line 1: .* above the limit"),
    ("a,b\n1,2\n3\n", r"line 3: the row has 1 column, but the table has 2"),
    ("1 2 3\n4 5 \n", r"line 2: the row has 2 columns, but the table has 3"),
    ("1,2\n3,4,5\n6,7\n", r"line 2: the row has 3 columns, but the table has 2"),
    ("a,b,c\n1,x,2\n", r"line 2, column 2 \('b'\): 'x' is not a number.* label='b'.* ignore='b'"),
    ("1,x,2\n3,y,4\n", r"line 1, column 2: 'x' is not a number.* label=1"),
    ("about 1,2,3\n4,5,6\n", r"line 1, column 1: 'about 1' is not a number.* header=True"),
    ("Two words\n1.5 2 3\n4 5 6\n", r"line 2: the row has 3 columns, but the table has 2"),
    ('1,2\n3,"4\n5,6\n', r"line 2: a quote opens here and does not close"),
    ("1\t1,234\n2\t5,678\n", r"line 1, column 2: '1,234' .* separator of thousands"),
    ("a,b\n", r"there are no rows in"),
    ("\n \n", r"holds no rows"),
    ("", r"is empty"),
    ("1,2\n".encode("utf-16"), r"UTF-16; save it as UTF-8"),
    (bz2.compress(b"1 1:1\n"), r"bzip2; unpack it"),
    (b"PK\3\4" + bytes(30), r"zip archive"),
    (b"\7\0\1" * 9, r"neither text nor"),
    (gzip.compress(b"1,2\n")[:-8] + bytes(8), r"is damaged near byte"),
    (MARKET + "2 2 1\n3 1 1\n", r"line 3: the row is '3', but must be from 1 to 2"),
    (MARKET + "2 2 1\n1 0 1\n", r"line 3: the column is '0'"),
    (MARKET + "2 2 1\n1 1\n", r"line 3: the entry has no value"),
    (MARKET + "2 2 2\n1 1 1\n", r"fewer entries than the 2"),
    (MARKET + "2 2 1\n1 1 1\n2 2 2\n", r"more entries than the 1"),
    (MARKET + "%\n2 2\n", r"line 3: the sizes are not valid"),
    (MARKET.replace("real", "complex") + "1 1 0\n", r"complex numbers"),
    # Forged sizes.
    (MARKET + "2 2 999999999999\n1 1 1\n", r"fewer entries"),
    (MARKET + "2000000000 2 1\n1 1 1\n", r"claims 2000000000 rows for 1 entries"),
    (npy_claiming((10**9, 1000)), r"cut short"),
    (gzip.compress(npy_claiming((10**9, 1000))), r"cut short"),
    (gzip.compress(npy_claiming((2, 10**10))), r"the limit is 16777216"),
    (npy_claiming((10**12, 10**12)), r"claims the shape"),
    (npy_claiming((2, 2)), r"is longer than"),
    (gzip.compress(struct.pack("<6i", 231, 5, 2 * 10**9, 2 * 10**9, 0, 10**9)), r"cut short"),
    (struct.pack("<7if", 231, 5, 1, 1, 0, 1, 5, 1), r"row 1: it has the index 5, but there are 5 features"),
    (struct.pack("<7if", 231, 5, 1, 1, 1, 1, 0, 1), r"offsets do not rise"),
]


@pytest.mark.parametrize(("content", "message"), REFUSALS, ids=[message[:30] for _, message in REFUSALS])
def test_refusals(write, content, message):
    with pytest.raises(am.BadData, match=message) as caught:
        am.io.read(write(content, "some.data"))
    assert "some.data'" in str(caught.value)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize(("good", "bad"), [(b"1 1:0.5 7:2\r\n", b"1 1:a\n"), (b'1,"a\nb"\n', b"x,y\n")])
def test_the_first_bad_line_is_named_far_into_a_later_shard(write, tmp_path, pack, good, bad):
    write(good * 30_000, "part1")
    write(pack(good * 50_000 + (bad + good * 9_000) * 5), "part2")
    line = 50_000 * good.count(b"\n") + 1
    with pytest.raises(am.BadData, match=rf"part2' line {line}\b"):
        am.io.read(tmp_path / "part%d")


@pytest.mark.parametrize(("start", "message"), [(b"1,", "longer than 64 MiB"), (b'1,"\n', "does not close")])
def test_an_endless_line_is_refused(write, start, message):
    endless = gzip.compress(b"1" * 2**22, 1) * 250
    with pytest.raises(am.BadData, match=f"line 10001: .*{message}"):
        am.io.read(write(gzip.compress(b"1,2\n" * 10_000 + start) + endless))


def test_float32_does_not_lose_large_numbers_silently(write):
    with pytest.warns(RuntimeWarning, match="line 2: float32 rounds whole numbers as large as 1365029107"):
        am.io.read(write("1,2\n3,1365029107\n"), dtype=np.float32)
    with pytest.raises(am.BadData, match=r"line 1, column 2: .* too large for float32"):
        am.io.read(write("1,1e39\n"), dtype=np.float32)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"label": "c"}, r"no column 'c' for label=; give one of 'a', 'b', or its position, from 0 to 1"),
        ({"label": 2}, r"no column 2 "),
        ({"format": "xml"}, r"no format 'xml'; choose from bidmat, csv, idx, libsvm"),
        ({"dtype": int}, r"float32 or float64"),
        ({"n_features": 0}, r"from 1 to"),
    ],
)
def test_wrong_options(write, options, message):
    with pytest.raises(am.Error, match=message):
        am.io.read(write("a,b\n1,2\n"), **options)


def test_numbered_shards_start_at_0_or_1_and_have_no_gap(write, tmp_path):
    for number in range(1, 12):
        write(f"{number}\n", f"ü 1/p2{number:02}.csv")
    pattern = tmp_path / "ü 1/p2%02d.csv"
    assert am.io.read(pattern)[0].ravel().tolist() == list(range(1, 12))
    (tmp_path / "ü 1/p205.csv").unlink()
    with pytest.raises(am.Error, match=r"shard '.*p205.csv' of '.*p2%02d.csv' is missing"):
        am.io.read(pattern)


@pytest.mark.parametrize("name", ["a.svm", "*.svm", "part%02d.svm"])
def test_what_is_not_found_is_named_with_the_folder(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(am.Error, match=f"'{re.escape(name)}'.* in '.*{re.escape(tmp_path.name)}'"):
        am.io.read(name)
