import bz2
import csv
import gzip
import io
import json
from datetime import datetime

import openpyxl
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sentibank.errors import UsageError
from sentibank.sources import open_sources
from sentibank.sources.lists import open_list
from sentibank.storage import open_store
from tests.support.pictures import jpeg, write_jpegs

A, B = "http://h.test/a b,c.jpg", "http://h.test/é.jpg"
CLEAN = f'id,url\n0042,"{A}"\n7.10,{B}\n'
EXPECTED = [(A, ["0042", A]), (B, ["7.10", B])]


def read(path, content=None, **options):
    if content is not None:
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    return [(row.source, list(row.cells)) for row in open_list(str(path), **options).rows({})]


SAVED = {
    "clean.csv": CLEAN,
    "bom.csv": CLEAN.encode("utf-8-sig"),
    "windows.csv": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "old mac.CSV": CLEAN.replace("\n", "\r"),
    "excel.txt": f"id\turl\r\n0042\t{A}\r\n7.10\t{B}\r\n".encode("utf-16"),
    "semicolons.csv": f"id;URL\n0042;{A}\n7.10;{B}",
    "hint.csv": f"sep=;\nid; url \n0042;{A}\n7.10;{B}",
    "title.csv": "Image,\nExported on Monday, by hand\n\n" + CLEAN,
    "gaps.csv": f'id,url,,\n,,,\n0042,"{A}",,\n\n7.10,{B},,\n , \n',
    "spaced.csv": f'id, Image URL\n0042, "{A}"\n7.10, {B}\n',
    "packed.csv.gz": gzip.compress(CLEAN.encode()),
    "packed.csv.bz2": bz2.compress(CLEAN.encode()),
    "rows.jsonl": "\n".join(json.dumps({"id": cells[0], "url": url}) for url, cells in EXPECTED) + "\n\n",
}


@pytest.mark.parametrize("name", SAVED)
def test_a_list_as_people_save_it_reads_like_a_clean_one(tmp_path, name):
    assert read(tmp_path / name, SAVED[name]) == EXPECTED


@pytest.mark.parametrize("top", ["", "url\n", "My favourites\n\n# a note\n"])
@pytest.mark.parametrize("name", ["bare.txt", "bare.csv"])
def test_one_url_a_line_needs_no_header_and_no_quotes(tmp_path, top, name):
    assert [source for source, _ in read(tmp_path / name, f"{top}{A}\n\n {B} \n")] == [A, B]


def test_typed_cells_become_the_text_that_a_person_sees(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet("posts")
    for row in (["Posts"], [], ["id", "URL", "day", "share"], [42, A, datetime(2026, 3, 1), 0.25], [None, B]):
        sheet.append(row)
    sheet["A4"].number_format = "0000"
    book.save(tmp_path / "posts.xlsx")
    assert read(tmp_path / "posts.xlsx") == [(A, ["0042", A, "2026-03-01", "0.25"]), (B, [None, B, None, None])]
    pq.write_table(pa.table({"url": [A], "id": [2**60], "tags": [["x", "é"]]}), tmp_path / "posts.parquet")
    assert read(tmp_path / "posts.parquet") == [(A, [A, str(2**60), '["x", "é"]'])]


def test_paths_start_from_the_lists_folder(tmp_path):
    write_jpegs(tmp_path / "in", [1])
    spellings = ["in/1.jpg", "./in/../in/1.jpg", "in\\1.jpg", f"{tmp_path}/in/1.jpg", f"file://{tmp_path}/in/1.jpg"]
    assert {source for source, _ in read(tmp_path / "l.txt", "\n".join(spellings))} == {f"{tmp_path}/in/1.jpg"}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("l.csv", "url,image\na,b\n", "'url' and 'image' could each"),
        ("l.csv", "link,id\nhttp://h.test/a.jpg,1\n", "no column named url.*'link'.*--url-column"),
        ("l.csv", "a.jpg,positive\nb.jpg,negative\n", "Add a header"),
        ("l.csv", "url,id\nhttp://h.test/a,b.jpg,1\n", "Line 2 .* more cells"),
        ("l.csv", 'url,id\na.jpg,1\nb.jpg,"open\nc.jpg,3\n', "Line 3 .* quote"),
        ("l.csv", "", "empty"),
        ("l.txt", "Dear diary\nnothing today\n", "no column"),
        ("l.csv", jpeg(1), "not a text list|encoding"),
        ("l.csv.gz", gzip.compress(CLEAN.encode())[:30], "Can't read"),
        ("l.jsonl", '{"url": "a"}\n[1]\n', "Line 2"),
        ("l.parquet", "url\n", "Can't read"),
        ("l.xlsx", "url\n", "not an xlsx workbook"),
        ("l.csv", "url," + "x" * (1 << 22), "line of over"),
    ],
    ids=lambda value: str(value)[:16],
)
def test_an_ambiguous_or_broken_list_names_the_cause(tmp_path, name, content, message):
    with pytest.raises(UsageError, match=message):
        read(tmp_path / name, content)


def test_url_column_settles_which_column_counts(tmp_path):
    assert read(tmp_path / "l.csv", f"url,Thumb\npage,{B}\n", url_column="thumb") == [(B, ["page", B])]


CELLS = st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=12)


@given(st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=5), st.sampled_from(",;\t|"))
def test_any_cells_come_back_exactly_as_typed(tmp_path_factory, pairs, separator):
    table = [[first, B, second] for first, second in pairs]
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([["a", "url", "b"], *table])
    assert [cells for _, cells in read(tmp_path_factory.getbasetemp() / "any.csv", text.getvalue())] == table


def sources(*texts):
    return [row.source for listing in open_sources([str(text) for text in texts]) for row in listing.rows({})]


def test_a_folder_gives_its_images_whatever_they_are_called(location):
    store = open_store(location)
    files = {"a.JPG": b"broken", "no ending": jpeg(1), "sub/b.png": jpeg(2), ".DS_Store": b"\0", "._a.jpg": b"\0"}
    for key, content in (files | {"notes.txt": b"BMW\n", ".cache/c.jpg": jpeg(3)}).items():
        with store.publish(key) as stream:
            stream.write(content)
    assert sources(location) == [f"{location}/{key}" for key in ("a.JPG", "no ending", "sub/b.png")]


def test_globs_match_images_or_lists(tmp_path, bucket):
    write_jpegs(tmp_path / "in" / "deep", [1, 2])
    for name in ("a", "b"):
        (tmp_path / f"{name}.csv").write_text(f"file\nin/{name}.jpg\n")
    assert sources(tmp_path / "**" / "1.*") == [f"{tmp_path}/in/deep/1.jpg"]
    assert len(sources(tmp_path / "in" / "*")) == 2
    assert sources(tmp_path / "*.csv") == [f"{tmp_path}/in/a.jpg", f"{tmp_path}/in/b.jpg"]
    with open_store(bucket).publish("lists/day1.csv") as stream:
        stream.write(b"file\n../in/1.jpg\n")
    assert sources(f"{bucket}/lists/day*.csv") == [f"{bucket}/in/1.jpg"]
    for missing in (tmp_path / "*.png", tmp_path / "nowhere", f"{bucket}/nowhere"):
        with pytest.raises(UsageError):
            sources(missing)


@pytest.mark.parametrize("tags", ["woods;path;autumn", "a|image|b|c", "x\tfile\ty"])
def test_a_tag_that_is_named_like_a_column_makes_no_header(tmp_path, tags):
    assert [cells[1] for _, cells in read(tmp_path / "l.csv", f"url,tags\none,sky\ntwo,{tags}\n")] == ["sky", tags]
    assert len(read(tmp_path / "l.csv", f"url\n{B}?{tags}\n{A}\n")) == 2


def test_many_folders_hold_no_file_open(tmp_path):
    before = psutil.Process().num_fds()
    listings = open_sources([str(write_jpegs(tmp_path / str(n), [1])) for n in range(50)])
    assert psutil.Process().num_fds() < before + 10
    assert [len(list(listing.rows({}))) for listing in listings] == [1] * 50
