"""The saliency stage and all that reads its table."""

import json
import shutil

import numpy as np
import pyarrow.parquet as pq
import pytest
from PIL import Image

from pipelines.run import Job, run_job
from sentibank.evaluation.scores import anp_scores
from sentibank.fitting import heads
from sentibank.lake.lake import Lake
from sentibank.lake.writing import writing
from sentibank.models import registry
from tests.support import EXAMPLES
from tests.support.lakes import rows, write_list

LAWN = "FROM results JOIN regions USING (image_id) WHERE file = 'lawn.jpg'"


@pytest.fixture(scope="module")
def _searched(_example_lake, tmp_path_factory):
    """The examples, a blank image, and the astronaut small on a lawn."""
    folder = tmp_path_factory.mktemp("regions")
    lawn = Image.open(EXAMPLES / "photos" / "grass.jpg").convert("RGB").resize((600, 400))
    lawn.paste(Image.open(EXAMPLES / "photos" / "astronaut.jpg").resize((180, 180)), (330, 120))
    lawn.save(folder / "lawn.jpg")
    Image.new("RGB", (300, 200), "white").save(folder / "blank.png")
    listed = write_list(folder / "more.csv", ["lawn.jpg,nature", "blank.png,objects"], "file,subject")
    lake = shutil.copytree(_example_lake, folder / "lake")
    run_job(Job(lake=str(lake), sources=(str(listed),), stages=("ingest", "saliency")))
    return lake


@pytest.fixture
def lake(_searched, tmp_path):
    return shutil.copytree(_searched, tmp_path / "lake")


def test_an_object_gets_a_box_and_a_blank_image_has_no_sar(lake):
    assert rows(lake, f"SELECT x0, y0, x1, y1 {LAWN} AND rank = 1") == [
        pytest.approx((0.55, 0.3, 0.85, 0.75), abs=0.08)
    ]
    gaps = rows(lake, f"SELECT sar, abs(results.p_positive - regions.p_positive) {LAWN}")
    assert gaps[0][0] == min(gap for _, gap in gaps)
    assert rows(lake, "SELECT sar FROM results WHERE file IN ('blank.png', 'photos/gravel.jpg')") == [(None,)] * 2


def test_the_study_is_printed_and_stored_and_nothing_is_found_twice(cli, lake):
    before = list(Lake(lake).store.walk("regions"))
    study = cli("saliency", "--lake", lake, "--json").json
    assert list(Lake(lake).store.walk("regions")) == before
    ((boxed, objects),) = rows(lake, "SELECT count(DISTINCT image_id), count(*) FROM regions")
    assert [study["object_counts"][0][name] for name in ("images", "boxed_images", "objects")] == [14, boxed, objects]
    assert (len(study["discrimination"]), len(study["combinations"])) == (5 * 2 * 8, 5 * 2 * 16)
    assert (
        pq.ParquetFile(next(lake.glob("studies/*/discrimination.parquet"))).read().to_pylist()
        == study["discrimination"]
    )
    assert "Table 3" in cli("saliency", "--lake", lake).out
    by_subject = cli("saliency", "--lake", lake, "--by", "Subject", "--json").json["object_counts"]
    assert {row["group"]: row["images"] for row in by_subject} == {"nature": 5, "objects": 7, "people": 2}
    assert "Per cent that agree" in cli("saliency", "--lake", lake, "--by", "emotion").out
    assert cli("verify", "--lake", lake).code == 0


def test_a_fitted_head_judges_agreement_from_stored_embeddings(cli, lake):
    model = registry.load(Lake(lake))
    layer = heads.Layer(weight=[[0] * len(model.head.anps)] * 2, bias=[0, 1])
    with writing(lake, "fit") as writer:
        heads.save(
            writer,
            heads.FittedHead(
                name="flat", model_id=model.id, features="anp", classes=("no", "yes"), layer=layer, card={}
            ),
        )
    agreement = cli("saliency", "--lake", lake, "--head", "flat", "--json").json["agreement"]
    assert {row["share"] for row in agreement if row["partition"] == "agree"} == {1}


def test_another_releases_boxes_are_never_added_to(cli, lake):
    (pin,) = lake.glob("models/*/detector.json")
    pin.write_text(json.dumps(json.loads(pin.read_text()) | {"version": 0}))
    result = cli("saliency", "--lake", lake)
    assert result.code == 2
    assert "--redo" in result.err


def test_search_and_retrieval_find_a_concept_by_its_region(cli, lake, tmp_path):
    ((image_id, anp),) = rows(
        lake,
        f"SELECT image_id, regions.top_anps[3] {LAWN} AND rank = 1",
    )
    search = ["search", anp, "--lake", lake, "--where", "file = 'lawn.jpg'", "--format", "json"]
    (whole,), (best,) = cli(*search).json, cli(*search, "--regions", "--sheet", tmp_path / "hits.png").json
    assert best["score"] > whole["score"]
    assert best["region"] == pytest.approx([0.55, 0.3, 0.85, 0.75], abs=0.08)
    assert (np.asarray(Image.open(tmp_path / "hits.png")) == (255, 210, 31)).all(-1).any()
    scores = [
        anp_scores(Lake(lake), registry.load(Lake(lake)), [image_id], [anp, "green_grass"], regions)[0, 0]
        for regions in (False, True)
    ]
    assert scores[1] > scores[0]


def test_the_report_gains_a_section(cli, lake, tmp_path):
    assert cli("report", "--lake", lake, tmp_path / "report.html").code == 0
    assert "Table 2: DR by threshold" in (tmp_path / "report.html").read_text()
