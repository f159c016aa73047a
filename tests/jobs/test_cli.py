import csv
import io
import subprocess
import sys

import pytest

from tests.support import EXAMPLES
from tests.support.lakes import ingest, write_list
from tests.support.pictures import write_jpegs

LIST = EXAMPLES / "photos.csv"


def test_help_imports_nothing_heavy():
    script = "import atexit, sys, jobs.cli; atexit.register(lambda: print(*sys.modules)); jobs.cli.main()"
    modules = subprocess.run(
        [sys.executable, "-c", script, "--help"], capture_output=True, text=True, check=True
    ).stdout
    assert {"ray", "torch", "pyarrow", "numpy", "duckdb", "pydantic"}.isdisjoint(modules.splitlines()[-1].split())


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (["run", "nowhere"], "doesn't exist"),
        (["run", LIST, "--url-column", "link"], "no column 'link'"),
        (["run", LIST, "--deadline", "0"], "--deadline"),
        (["run", LIST, "--cpus", "-1"], "--cpus"),
        (["run", LIST, "--max-megabytes", "nan"], "--max-megabytes"),
        (["run", LIST, "--host-rate", "5"], "HOST=N"),
        (["run", LIST, "--match", "colour"], "--match"),
        (["run", LIST, "--model", "best"], "no model 'best'"),
        (["run", LIST, "--ontology", "nowhere.csv"], "nowhere.csv"),
        (["run", LIST, "--lake", LIST], "is a file"),
        (["run", LIST, "--lake", "s3://"], "no bucket"),
        (["run", LIST, "--lake", "s3a://bucket/lake"], "starts with s3a://"),
        (["run", LIST, "--lake", "s3:/bucket/lake"], "starts with s3:/"),
        (["run", LIST, "--lake", ""], "is empty"),
        (["run", LIST, "--host-rate", "http://a.example=5"], "bare host name"),
        (["run", LIST, "--host-rate", "a.example=0"], "--host-rate:"),
        (["report", "--period", "day"], "--by"),
        (["fit", "--target", "x", "--folds", "3", "--folds-column", "y"], "not both"),
        (["ontology", "show", "--emotion", "awe"], "Plutchik"),
        (["train", "--name", "x", "--batch-size", "9" * 20], "--batch-size"),
        (["score"], "no lake at"),
        (["query", "FROM results"], "no lake at"),
        (["forget"], "Say what"),
        (["forget", "--image-id", "12"], "64 hex"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_call_exits_2_with_one_line(cli, tmp_path, monkeypatch, call, message):
    monkeypatch.chdir(tmp_path)
    result = cli(*call)
    assert (result.code, result.out, result.err.count("\n")) == (2, "", 1)
    assert message in result.err


def test_query_prints_users_text_as_text_and_names_mistakes(cli, tmp_path, monkeypatch):
    write_jpegs(tmp_path, [1])
    ingest(tmp_path / "lake", write_list(tmp_path / "l.csv", ["1.jpg,=1+1,-3,[bold]x\x1b[31m"], "file,a,b,c"))
    monkeypatch.setenv("SENTIBANK_LAKE", str(tmp_path / "lake"))
    sql = "SELECT a, b, c, sentiment FROM results"
    assert cli("query", sql, "--format", "json").json == [
        {"a": "=1+1", "b": "-3", "c": "[bold]x\x1b[31m", "sentiment": None}
    ]
    assert list(csv.reader(io.StringIO(cli("query", sql, "--format", "csv").out)))[1][:2] == ["'=1+1", "-3"]
    assert "[bold]x [31m" in cli("query", sql).out
    for wrong in ("SELEC 1", "SELECT nothing FROM results", "SELECT a::INT FROM results", ""):
        result = cli("query", wrong)
        assert (result.code, result.err.count("\n")) == (2, 1)


def test_submit_checks_the_command_first_and_shows_no_password(cli):
    submit = ("submit", "--address", "http://me:hunter2@127.0.0.1:9", "--")
    assert [cli(*submit, *command).code for command in (["scoer"], ["score", "--cpus", "x"])] == [2, 2]
    assert " http://127.0.0.1:9" in cli(*submit, "status").err
