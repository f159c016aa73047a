"""A lake and a model of format version 1, as release 0.1.0 wrote them from the example photos.

Every later release must pass these tests on the same files. Never write `data/lake-v1` again.
"""

import shutil
from pathlib import Path

import numpy as np
import pytest

from sentibank.fitting import heads
from sentibank.lake import schemas
from sentibank.lake.lake import Lake
from sentibank.models import registry
from tests.support import EXAMPLES
from tests.support.lakes import ingest, rows
from tests.support.pictures import write_jpegs


@pytest.fixture
def lake(tmp_path):
    return shutil.copytree(Path(__file__).parent / "data" / "lake-v1", tmp_path / "lake")


def test_it_opens_whole(cli, lake, tmp_path):
    assert cli("verify", "--lake", lake).code == 0
    counts = "count(*), count(sentiment), count(subject_prediction), count(sar) > 0, count_if(status = 'forgotten')"
    assert rows(lake, f"SELECT {counts} FROM results") == [(12, 11, 11, True, 1)]
    assert rows(lake, "SELECT top_anps[1] FROM results WHERE file = 'photos/rocket.jpg'") == [("launching_rocket",)]
    assert cli("report", tmp_path / "report.html", "--lake", lake).code == 0


def test_its_model_and_head_still_give_the_stored_numbers(lake):
    model = registry.load(opened := Lake(lake))
    stored = opened.query("FROM features JOIN scores USING (image_id) JOIN predictions USING (image_id)")
    anp, columns = model.head.predict(embeddings := schemas.to_matrix(stored["embedding"]))
    assert anp == pytest.approx(schemas.to_matrix(stored["anp"]), abs=1e-4)
    for name in ("sentiment", "p_positive", "p_awe", "p_indoor", "p_natural", "p_open", "p_face"):
        assert columns[name].to_numpy() == pytest.approx(stored[name].to_numpy(), abs=1e-4)
    predicted = heads.load(opened, "subject").predict(model, embeddings)
    assert np.allclose(predicted, schemas.to_matrix(stored["probabilities"]), atol=1e-4)


def test_it_grows_under_its_own_model_and_remembers_what_it_forgot(cli, ray_session, lake, tmp_path):
    current = Lake(lake).current_model
    run = ingest(lake, write_jpegs(tmp_path / "new", [1]), EXAMPLES / "photos" / "clock.jpg")
    assert run.statuses == {"ok": 1, "forgotten": 1}
    assert f"1 image with {current}" in cli("score", "--lake", lake).out
    assert rows(lake, "SELECT count(*) FROM predictions") == [(12,)]
