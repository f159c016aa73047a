"""The main job through the command line and a real Ray."""

import shutil
import subprocess
import sys
from bisect import bisect_left

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pytest

from sentibank.lake import schemas
from sentibank.lake.lake import Lake
from tests.support import EXAMPLES, PHOTOS
from tests.support.lakes import rows, write_list
from tests.support.pictures import jpeg

pytestmark = pytest.mark.usefixtures("ray_session")


def test_three_engines_read_every_table(example_lake):
    model = Lake(example_lake).current_model
    for table in ("inputs", "photos", "images", "groups", f"features/model={model}", f"scores/model={model}"):
        files = f"{example_lake}/{table}/*.parquet"
        assert (
            len(duckdb.read_parquet(files))
            == len(pl.read_parquet(files))
            == len(pd.read_parquet(example_lake / table))
            == 12
        )


def test_scores_fill_the_contract_and_agree_with_the_features(cli, example_lake):
    scored = cli(
        "query", "--lake", example_lake, "--format", "json", "FROM results JOIN features USING (image_id)"
    ).json
    names = [name for (name,) in rows(example_lake, "SELECT name FROM anps ORDER BY index")]
    assert len(names) >= 2089
    for row in scored:
        assert all(row[name] is not None for name in schemas.SCORES.names)
        assert sum(row["anp"]) == pytest.approx(1, abs=1e-3)
        assert row["top_anps"] == [names[index] for index in np.argsort(row["anp"])[::-1][:10]]
        assert (row["sentiment"] > 0) == (row["p_positive"] > 0.5)
    by_file = {row["file"]: row for row in scored}
    assert "tabby_cat" in by_file["photos/cat.jpg"]["top_anps"][:3]
    assert by_file["photos/astronaut.jpg"]["p_face"] > 0.5 > by_file["photos/gravel.jpg"]["p_face"]


def test_a_run_with_nothing_to_do_and_a_query_start_neither_ray_nor_torch(example_lake):
    script = (
        "import atexit, sys, jobs.cli\n"
        "atexit.register(lambda: print({'ray', 'torch'} & {*sys.modules})); jobs.cli.main()"
    )
    before = list(Lake(example_lake).store.walk("scores"))
    for call in (["run", EXAMPLES / "photos.csv"], ["query", "FROM results"]):
        done = subprocess.run(
            [sys.executable, "-c", script, *call, "--lake", example_lake], capture_output=True, text=True
        )
        assert (done.returncode, done.stdout.splitlines()[-1], done.stderr) == (0, "set()", "")
    assert list(Lake(example_lake).store.walk("scores")) == before


def test_on_s3_only_an_added_file_is_scored(cli, bucket, tmp_path):
    for photo, expected in ((PHOTOS[0], 1), (PHOTOS[1], 2)):
        shutil.copy(photo, tmp_path)
        assert "Scored  1 image " in cli("run", tmp_path, "--lake", bucket).out
        assert cli("query", "--lake", bucket, "--format", "json", "SELECT count(sentiment) n FROM results").json == [
            {"n": expected}
        ]


def test_another_ontology_is_scored_from_embeddings_and_never_mixed_in(cli, example_lake, tmp_path):
    first, second = (name for (name,) in rows(example_lake, "SELECT name FROM anps LIMIT 2"))
    ontology = write_list(tmp_path / "mine.csv", [f"{second},0.5", f"{first},-0.5"], "anp,sentiment")
    current = Lake(example_lake).current_model
    done = cli("score", "--lake", example_lake, "--ontology", ontology)
    assert "stored embeddings" in done.err
    assert Lake(example_lake).current_model == current
    sql = "SELECT (SELECT list(name ORDER BY index) FROM anps) AS names, max(len(anp)) width, count(*) n FROM features"
    assert cli("query", "--lake", example_lake, "--model", "default.mine", "--format", "json", sql).json == [
        {"names": [second, first], "width": 2, "n": 12}
    ]


def test_every_format_is_scored_and_the_exif_portraits_agree(cli, shared, tmp_path):
    folders = [shared / "formats" / name for name in ("avif", "exif_orientation", "pillow", "pillow_heif")]
    assert cli("run", *folders, shared / "formats" / "pngsuite" / "basn*", "--lake", tmp_path).code == 0
    assert rows(tmp_path, "SELECT count(*) > 60, count(*) = count(sentiment) FROM results") == [(True, True)]
    portraits = np.array(
        rows(tmp_path, "SELECT embedding FROM results JOIN features USING (image_id) WHERE source LIKE '%Portrait%'")
    )[:, 0]
    assert len(portraits) == 9
    assert (portraits @ portraits.T).min() > 0.9


def test_two_workers_together_keep_within_a_hosts_limit(cli, web, tmp_path):
    web.routes["*"] = jpeg(1)
    listed = write_list(tmp_path / "l.csv", (f"{web.url}/{n}" for n in range(400)))
    assert (
        cli("ingest", listed, "--lake", tmp_path / "lake", "--allow-private-hosts", "--host-rate", "127.0.0.1=80").code
        == 0
    )
    times = sorted(seen.at for seen in web.seen)
    assert len(times) == 400
    assert max(bisect_left(times, start + 2) - index for index, start in enumerate(times)) <= 2 * 80 * 1.25
    assert rows(tmp_path / "lake", "SELECT count(*) FROM images") == [(1,)]
