from datetime import date, timedelta
from unittest import mock

import pytest

import pipelines.ingest
from sentibank.errors import UsageError
from sentibank.lake.writing import writing
from sentibank.sources.dated import expand
from sentibank.storage import open_store
from tests.support.lakes import fetch_here, rows, write_list
from tests.support.pictures import write_jpegs


@pytest.fixture
def job(tmp_path):
    path = tmp_path / "job.toml"
    path.write_text('lake = "lake"\nsources = ["in/{date:%Y/%m%d}"]\nstages = ["ingest"]\n', encoding="utf-8-sig")
    with mock.patch.object(pipelines.ingest, "_fetch_on_ray", fetch_here):
        yield path


def day(tmp_path, back):
    return tmp_path / "in" / f"{date.today() - timedelta(back):%Y/%m%d}"


def test_missed_nights_catch_up_and_a_replay_does_nothing(cli, job, tmp_path):
    write_jpegs(day(tmp_path, 400), [1])
    (write_jpegs(day(tmp_path, 300), []) / "_SUCCESS").touch()
    assert cli("nightly", job).code == 0
    for back in (2, 1, -3):
        write_jpegs(day(tmp_path, back), [10 + back])
    assert cli("nightly", job).code == cli("nightly", job).code == 0
    sql = "SELECT command, input_rows, n_ok, new_images, ingest_seconds > 0 FROM runs ORDER BY started_at"
    assert rows(tmp_path / "lake", sql) == [("nightly", *counts, True) for counts in ((1, 1, 1), (3, 3, 2), (3, 3, 0))]
    status = cli("status", "--lake", tmp_path / "lake", "--json").json
    assert (status["images"], status["backlog"]["unscored"], len(status["runs"])) == (3, 3, 3)
    assert "3 unscored" in cli("status", "--lake", tmp_path / "lake").out


def test_a_passed_failure_budget_fails_the_night_and_keeps_its_work(cli, job, tmp_path):
    (write_jpegs(day(tmp_path, 1), [1, 2]) / "bad.jpg").touch()
    result = cli("nightly", job)
    assert result.code == 1
    assert "1 of 3 new sources failed" in result.err
    assert rows(tmp_path / "lake", "SELECT n_ok, error IS NOT NULL FROM runs") == [(2, True)]
    assert cli("nightly", job).code == 0
    (day(tmp_path, 1) / "bad2.jpg").touch()
    assert cli("nightly", job).code == 1
    (day(tmp_path, 1) / "page.jpg").write_text("<html>")
    assert "cause: HTML, not an image (1)" in cli("nightly", job).err


def test_a_second_night_declines_while_the_first_works(cli, job, tmp_path):
    write_jpegs(day(tmp_path, 1), [1])
    with writing(tmp_path / "lake", "nightly", create=True):
        result = cli("nightly", job)
    assert result.code == 1
    assert "`sentibank nightly` (pid" in result.err


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("failure_budgit = 0.1", "Did you mean failure_budget?"),
        ("deadline = 5", "Did you mean ingest.deadline?"),
        ("[resources]\ngpu = 1", "Did you mean resources.gpus?"),
        ("[ingest.flickr]\nper_anp = 0", "ingest.flickr.per_anp"),
        ("model = best", "not valid TOML"),
        ("", "exists for no day"),
    ],
)
def test_a_mistake_in_the_file_is_named(cli, job, line, message):
    job.write_text(job.read_text(encoding="utf-8-sig") + line)
    result = cli("nightly", job)
    assert (result.code, result.err.count("\n")) == (2, 1)
    assert message in result.err


def test_dates_are_found_on_s3_within_the_lookback(bucket):
    for name in ("2026-01-01.csv", "2026-02-01.csv", "2026-02-01.csv.bak", "2026-13-01.csv", "2026-03-02.csv"):
        with open_store(bucket).publish(f"lists/{name}"):
            pass
    assert expand(bucket + "/lists/{date}.csv", date(2026, 1, 2), date(2026, 3, 1)) == [
        f"{bucket}/lists/2026-02-01.csv"
    ]
    with pytest.raises(UsageError, match="%Y"):
        expand(bucket + "/{date:%H}", date.min, date.max)


def test_a_run_record_keeps_no_password_or_signature(cli, job, tmp_path, web):
    url = web.url.replace("//", "//me:hunter2@") + "/1.jpg?signature=abc123"
    write_list(
        job, [f'sources = ["{url}"]', 'stages = ["ingest"]', "ingest.allow_private_hosts = true"], 'lake = "lake"'
    )
    assert cli("nightly", job).code == 0
    ((settings,),) = rows(tmp_path / "lake", "SELECT settings FROM runs")
    assert "1.jpg" in settings
    assert "hunter2" not in settings
    assert "abc123" not in settings
