import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.support import EXAMPLES, PHOTOS
from tests.support.lakes import ingest, rows


def first(lake, table):
    return next((lake / table).rglob("*.parquet"))


def flip_a_byte(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)


BREACHES = {
    "stand twice in the files of scores": lambda lake: shutil.copy(
        first(lake, "scores"), first(lake, "scores").with_stem("copy")
    ),
    "stand twice in the files of photos": lambda lake: shutil.copy(
        first(lake, "photos"), lake / "photos" / "copy.parquet"
    ),
    "is damaged": lambda lake: first(lake, "features").write_bytes(b"PAR1"),
    "not a Parquet file": lambda lake: (lake / "photos" / "_manifest.json").write_text("{}"),
    "columns of `groups`": lambda lake: pq.write_table(pa.table({"a": [1]}), lake / "groups" / "x.parquet"),
    "don't match their image_id": lambda lake: flip_a_byte(first(lake, "images")),
    "their image is not stored": lambda lake: first(lake, "images").unlink(),
    "have no status": lambda lake: first(lake, "photos").unlink(),
    "has no file in features": lambda lake: first(lake, "features").unlink(),
    "images of its shard": lambda lake: pq.write_table(
        pq.ParquetFile(first(lake, "scores")).read()[1:], first(lake, "scores")
    ),
    "don't match its id": lambda lake: flip_a_byte(next((lake / "models").rglob("head.safetensors"))),
    "models/ doesn't hold it": lambda lake: shutil.rmtree(lake / "models"),
}


@pytest.mark.parametrize("breach", BREACHES)
def test_a_breach_is_found_and_comes_with_a_mend(cli, example_lake, breach):
    BREACHES[breach](example_lake)
    result = cli("verify", "--lake", example_lake)
    assert result.code == 1
    assert breach in result.out
    assert "Mend" in result.out


def test_lost_features_are_made_again(cli, example_lake):
    first(example_lake, "features").unlink()
    assert cli("score", "--lake", example_lake).code == 0
    assert cli("verify", "--lake", example_lake).code == 0


def test_a_lost_shard_is_mended_without_doubling_a_row(cli, example_lake):
    first(example_lake, "images").unlink()
    ingest(example_lake, PHOTOS[0])
    ingest(example_lake, EXAMPLES / "photos.csv")
    assert cli("score", "--lake", example_lake).code == 0
    assert rows(example_lake, "SELECT count(*), (SELECT count(*) FROM groups) FROM scores") == [(12, 12)]
    assert cli("verify", "--lake", example_lake).code == 0
