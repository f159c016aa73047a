import subprocess
import sys
from dataclasses import replace
from unittest import mock

import numpy as np
import pytest

from sentibank.fitting import heads
from sentibank.lake import schemas
from sentibank.lake.lake import Lake, LakeWriter
from sentibank.models.head import Head
from tests.support.lakes import ingest, rows
from tests.support.pictures import write_jpegs
from tests.support.planted import MODEL, WIDTH, embedding, plant, planted_lake, posts


@pytest.fixture
def lake(tmp_path):
    planted_lake(tmp_path / "lake", tmp_path, posts(20))
    return planted_lake(tmp_path / "lake", tmp_path, posts(30))


def test_saved_heads_show_in_results_and_share_one_schema(cli, location, tmp_path):
    lake = Lake(planted_lake(location, tmp_path, posts(30)))
    for name in ("mood", "pet", "valence"):
        assert cli("fit", "--lake", location, "--target", name, "--name", name).code == 0
        assert lake.names(schemas.of_head(name)) == lake.names("images")
    assert all(lake.read("predictions", name).schema == schemas.PREDICTIONS for name in lake.names("predictions"))
    [(agreeing, error)] = rows(
        location,
        "SELECT avg((mood = mood_prediction)::INT), max(abs(valence::FLOAT - valence_prediction)) FROM results",
    )
    assert agreeing > 0.9 and error < 0.2
    head = heads.load(lake, "mood")
    stored = [row[0] for row in rows(location, "SELECT mood_probability FROM results ORDER BY row")]
    predicted = head.predict(MODEL, np.stack([embedding(seed) for seed in range(30)]))[:, 1]
    assert predicted == pytest.approx(stored, abs=1e-5)
    assert "two classes" in cli("saliency", "--lake", location, "--head", "pet").err

    assert cli("forget", "--lake", location, tmp_path / "0.jpg").code == 0
    left = cli("heads", "--lake", location, "--remove", "pet", "--json").json
    assert [card["name"] for card in left] == ["mood", "valence"]
    assert rows(location, "SELECT head, count(*) FROM predictions GROUP BY 1 ORDER BY 1") == [
        ("mood", 29),
        ("valence", 29),
    ]


@pytest.mark.parametrize(("method", "survived"), [("delete", 1), ("put", 0), ("write", 1)])
def test_a_killed_refit_leaves_one_head_s_rows_and_score_finishes_them(cli, lake, method, survived):
    assert cli("fit", "--lake", lake, "--target", "mood", "--name", "mine").code == 0
    real, calls = getattr(LakeWriter, method), iter(range(100))

    def dying(*arguments):
        if next(calls) == survived:
            raise OSError("killed")
        return real(*arguments)

    with mock.patch.object(LakeWriter, method, dying):
        assert cli("fit", "--lake", lake, "--target", "valence", "--name", "mine").code == 1
    saved = heads.load(Lake(lake), "mine").fit_id
    assert set(rows(lake, "SELECT fit_id FROM predictions")) <= {(saved,)}
    assert rows(lake, "SELECT count(*) < 30 FROM predictions") == [(True,)]
    assert cli("score", "--lake", lake).code == 0
    assert rows(lake, "SELECT fit_id, count(*) FROM predictions GROUP BY 1") == [(saved, 30)]


def test_a_head_reads_its_own_model_s_pairs_after_the_current_model_changes(cli, lake, tmp_path):
    assert cli("fit", "--lake", lake, "--target", "mood", "--features", "anp", "--name", "mine").code == 0
    ingest(lake, write_jpegs(tmp_path / "new", [100]))
    other = replace(MODEL, head=Head.from_linear(MODEL.head.anps[:2], -np.eye(2, WIDTH), np.zeros(2)))
    plant(lake, other, lambda _: embedding(100))
    assert cli("score", "--lake", lake).code == 0
    expected = heads.load(Lake(lake), "mine").predict(MODEL, embedding(100)[None])[0, 1]
    assert rows(lake, "SELECT mine_probability FROM results WHERE file ISNULL") == [(pytest.approx(expected),)]


def test_score_runs_a_head_s_own_backbone_when_the_current_model_has_another(cli, example_lake, tmp_path):
    assert cli("fit", "--lake", example_lake, "--target", "subject", "--name", "subject").code == 0
    ingest(example_lake, write_jpegs(tmp_path / "new", [1]))
    plant(example_lake, MODEL, lambda _: embedding(0))
    assert cli("score", "--lake", example_lake).code == 0
    assert rows(example_lake, "SELECT count(subject_prediction) FROM results") == [(13,)]
    assert Lake(example_lake).current_model == MODEL.id


def test_catching_up_on_predictions_imports_nothing_heavy(cli, lake):
    assert cli("fit", "--lake", lake, "--target", "mood", "--name", "mine").code == 0
    next((lake / "predictions").rglob("*.parquet")).unlink()
    code = f"""import sys
from pipelines.run import Job, run_job
run_job(Job(lake={str(lake)!r}, stages=("score",)))
print(*{{"torch", "ray", "sklearn", "duckdb"}} & set(sys.modules))"""
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout.strip() == b""
    assert rows(lake, "SELECT count(*) FROM predictions") == [(30,)]


def test_names_that_differ_only_in_case_are_refused(cli, lake):
    assert cli("fit", "--lake", lake, "--target", "mood", "--name", "mine").code == 0
    assert "differs only in case" in cli("fit", "--lake", lake, "--target", "pet", "--name", "Mine").err
    assert "it has: mine" in cli("heads", "--lake", lake, "--remove", "yours").err
