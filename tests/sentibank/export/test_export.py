import csv
import io
import json
from datetime import datetime

import openpyxl
import pyarrow.parquet as pq
import pytest

from sentibank.export import files
from sentibank.export.vectors import column_names
from sentibank.storage import read_bytes
from tests.support.lakes import ingest, rows
from tests.support.pictures import write_jpegs
from tests.support.planted import embedding, planted_lake

NOTES = ["=1+1", "@SUM(A1)", "-0.5", "007", 'a "b",\rc;=1', "猫 é", "#N/A", " +x"]
FILES = ["5.jpg", "3.jpg", "gone.jpg", "9.jpg", "3.jpg", "1.jpg", "8.jpg", "2.jpg"]
POSTS = [{"file": file, "=note": note, "Red_Car": "mine"} for file, note in zip(FILES, NOTES, strict=True)]


@pytest.fixture(scope="module")
def lake(tmp_path_factory):
    folder = tmp_path_factory.mktemp("export")
    planted_lake(folder / "lake", folder, POSTS[-3:])
    return planted_lake(folder / "lake", folder, POSTS)


@pytest.fixture
def export(cli, lake, tmp_path):
    def call(name, *arguments):
        result = cli("export", tmp_path / name, "--lake", lake, *arguments)
        assert result.code == 0, result.err
        return tmp_path / name

    return call


def read_csv(text):
    return list(csv.DictReader(io.StringIO(text, newline="")))


def test_csv_is_in_list_order_and_holds_no_formula(export, cli, lake):
    text = export("out.csv").read_bytes().decode()
    found = read_csv(text)
    assert [row["file"] for row in found] == FILES
    assert [row["'=note"] for row in found] == ["'=1+1", "'@SUM(A1)", *NOTES[2:-1], "' +x"]
    scores = [row["sentiment"] and pytest.approx(float(row["sentiment"])) for row in found]
    assert scores == [value or "" for (value,) in rows(lake, "SELECT sentiment FROM results ORDER BY row")]
    assert cli("query", "--lake", lake, "--format", "csv", "FROM results").out == text


def test_a_workbook_keeps_text_as_typed_and_as_text(export):
    sheet = openpyxl.load_workbook(export("out.xlsx")).active
    columns = {cells[0].value: cells[1:] for cells in sheet.iter_cols()}
    assert [cell.value.replace("\n", "\r") for cell in columns["=note"]] == NOTES
    assert {cell.data_type for cell in columns["=note"]} == {"s"}
    assert isinstance(columns["sentiment"][0].value, float)


def test_json_lines_and_parquet_hold_a_query_s_rows_unchanged(export):
    sql = ("--sql", 'SELECT "=note" AS note FROM results ORDER BY row DESC;')
    expected = [{"note": note} for note in reversed(NOTES)]
    assert list(map(json.loads, export("out.jsonl", *sql).read_text().splitlines())) == expected
    assert pq.read_table(export("out.parquet", *sql)).to_pylist() == expected


def test_wide_gives_each_pair_a_column_and_each_row_its_own_numbers(export, lake):
    table = pq.read_table(export("out.parquet", "--wide"))
    names = ["happy_dog", "sad_cat", "calm_lake", "dirty_street", "old_well_worn_shoe", "red_car"]
    assert table.column_names[-6:] == names and "input_Red_Car" in table.column_names
    stored = rows(lake, "SELECT anp FROM results LEFT JOIN features USING (image_id) ORDER BY row")
    assert [list(row.values()) for row in table.select(names).to_pylist()] == [anp or [None] * 6 for (anp,) in stored]


def test_wide_names_suit_stata():
    long = "extraordinarily_photogenic_mountain"
    names = column_names(["café_crème", "3d_art", "可爱_猫", long, f"{long}s"])
    assert names == ["cafe_creme", "anp_3d_art", "anp_3", long[:32], f"{long[:30]}_5"]


def test_the_original_json_keeps_input_order_and_the_place_of_a_failure(export):
    found = json.loads(export("out.json", "--format", "sentibank-json").read_text())
    assert list(found) == ["number", "images"] and found["number"] == len(found["images"]) == len(FILES)
    assert found["images"][2] == {"features": [], "bi-concepts": {}}
    for file, image in zip(FILES, found["images"], strict=True):
        if file != "gone.jpg":
            assert image["features"] == pytest.approx(embedding(int(file[0])))
            shares = list(image["bi-concepts"].values())
            assert shares == sorted(shares, reverse=True) and sum(shares) == pytest.approx(1)


def test_inputs_and_the_lake_are_never_overwritten(cli, lake, tmp_path):
    listed = lake.parent / "posts.csv"
    before = listed.read_bytes()
    (tmp_path / "link.csv").symlink_to(listed)
    for path in (listed, tmp_path / "link.csv", lake / "scores" / "x.parquet", lake / "lake.json"):
        assert cli("export", path, "--lake", lake).code == 2
    assert listed.read_bytes() == before


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("out.xlsx", ["--sql", "SELECT repeat('x', 40000)"], "32,767 characters"),
        ("out.csv", ["--sql", "SELECT file::INT FROM results"], "convert"),
        ("out.csv", ["--sql", "SELECT file FROM results", "--wide"], "image_id"),
        ("out.dat", [], "--format"),
        ("out.xlsx", ["--format", "csv"], "Change its ending"),
        ("out.csv", ["--sql", "SELECT avg(file) FROM results"], "own columns are text"),
    ],
)
def test_a_failed_export_leaves_the_earlier_file(cli, lake, tmp_path, name, arguments, message):
    (tmp_path / name).write_text("earlier")
    result = cli("export", tmp_path / name, "--lake", lake, *arguments)
    assert result.code == 2 and message in result.err
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


def test_export_search_and_report_work_from_and_to_s3(cli, bucket, tmp_path):
    lake = planted_lake(f"{bucket}/lake", tmp_path, POSTS)
    assert cli("export", f"{bucket}/out.csv", "--wide", "--lake", lake).code == 0
    assert [row["file"] for row in read_csv(read_bytes(f"{bucket}/out.csv").decode())] == FILES
    assert cli("search", "happy_dog", "--sheet", f"{bucket}/hits.html", "--lake", lake).code == 0
    assert read_bytes(f"{bucket}/hits.html").count(b"<img ") == 6
    assert cli("report", f"{bucket}/report.html", "--lake", lake).code == 0
    assert read_bytes(f"{bucket}/report.html").count(b"data-sentiment=") == 6


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["12", "-0.5", ""], [12, -0.5, None]),
        (["1.50", "2.25"], [1.5, 2.25]),
        (["2026-01-02", "2026-01-03 04:05:06"], [datetime(2026, 1, 2), datetime(2026, 1, 3, 4, 5, 6)]),
        *((texts, texts) for texts in (["12", "0042"], ["1.9", "1.10"], ["1", "1234567890123456789"], ["a1", "2"])),
        *((texts, texts) for texts in (["2026-02-30"], ["1850-01-01"], ["1e5"], ["+491701"])),
    ],
)
def test_a_workbook_has_numbers_and_dates_where_nothing_is_lost_by_it(export, cells, expected):
    sheet = openpyxl.load_workbook(export("out.xlsx", "--sql", f"SELECT unnest({cells}) AS cell, 1")).active
    assert [cell.value for cell in sheet["A"][1:]] == expected


def test_images_that_the_model_has_not_scored_are_mentioned(cli, tmp_path):
    lake = planted_lake(tmp_path / "lake", tmp_path, POSTS)
    assert "no score" not in cli("export", "--lake", lake).err
    ingest(lake, write_jpegs(tmp_path / "more", [70, 71]))
    for command in (["export"], ["query", "SELECT sentiment FROM results"], ["search", "happy_dog"], ["report", "-"]):
        assert "2 of the lake's images have no score" in cli(*command, "--lake", lake).err


def test_python_callers_may_give_paths(lake, tmp_path):
    assert files.export(str(lake), tmp_path / "out.csv") == len(POSTS)
