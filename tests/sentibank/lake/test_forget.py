import hashlib
from unittest import mock

import pyarrow as pa
import pytest

from sentibank.lake.forget import forget, plan_removal
from sentibank.lake.lake import Lake, LakeWriter
from sentibank.lake.writing import writing
from tests.support.lakes import ingest, rows, write_list
from tests.support.pictures import encoded, jpeg, picture, write_jpegs


def sha(data):
    return hashlib.sha256(data).hexdigest()


def all_text(location):
    """Every value in every table."""
    lake = Lake(location)
    return " ".join(
        str(lake.open(*key.removesuffix(".parquet").rsplit("/", 1)).read().to_pylist()) for key in lake.keys("")
    )


@pytest.fixture
def listed(tmp_path, web):
    web.routes["/copy.jpg"] = jpeg(1)
    lines = [f"{web.url}/1.jpg,Ann,first", f"{web.url}/2.jpg,Ann,second", f"{web.url}/copy.jpg,Bob,third"]
    return write_list(tmp_path / "list.csv", [*lines, f"{web.url}/3.jpg,Cy,kept"], "url,owner,title")


def test_an_owner_goes_with_every_source_that_shares_their_bytes_and_stays_out(cli, location, listed, web):
    ingest(location, listed)
    before = all_text(location)
    assert (
        "Would forget 3 sources and 2 stored images"
        in cli("forget", "--owner", "ann", "--lake", location, "--dry-run").out
    )
    assert all_text(location) == before
    assert cli("forget", "--owner", "ann", "--lake", location).code == 0

    web.routes["/moved.jpg"] = jpeg(2)
    listed.write_text(listed.read_text() + f"{web.url}/4.jpg,ANN,fourth\n{web.url}/moved.jpg,Dee,fifth\n")
    web.seen.clear()
    assert ingest(location, listed).statuses == {"forgotten": 5, "ok": 1}
    assert web.paths == ["/moved.jpg"]
    text = all_text(location)
    assert [
        word for word in ("Ann", "ANN", "Bob", "Dee", "first", "fifth", sha(jpeg(1)), sha(jpeg(2))) if word in text
    ] == []
    assert rows(location, "SELECT title, image_id FROM results WHERE status = 'ok'") == [("kept", sha(jpeg(3)))]


def test_a_removal_killed_at_any_write_is_finished_by_the_next_writer(tmp_path, listed):
    real = LakeWriter.check_lease
    for allowed in range(1, 7):
        ingest(location := tmp_path / f"lake{allowed}", listed)
        budget = iter(range(allowed))

        def dying(lake, budget=budget):
            if next(budget, None) is None:
                raise KeyboardInterrupt
            real(lake)

        with (
            writing(location, "forget") as lake,
            mock.patch.object(LakeWriter, "check_lease", dying),
            pytest.raises(KeyboardInterrupt),
        ):
            forget(lake, plan_removal(lake, image_ids=[sha(jpeg(1))]))
        with writing(location, "score"):
            assert sha(jpeg(1)) not in all_text(location)
        assert rows(location, "SELECT count(*) FROM photos WHERE status = 'forgotten' AND owner IS NULL") == [(2,)]


def test_a_path_takes_with_it_the_bytes_that_it_used_to_hold(cli, tmp_path):
    folder, location = write_jpegs(tmp_path / "in", [1, 2]), tmp_path / "lake"
    ingest(location, folder)
    (folder / "1.jpg").write_bytes(jpeg(3))
    ingest(location, folder)
    cli("forget", folder / "1.jpg", "--lake", location)
    assert rows(location, "SELECT image_id FROM images") == [(sha(jpeg(2)),)]


def test_a_group_outlives_its_first_member(cli, tmp_path):
    folder, location = write_jpegs(tmp_path / "in", [1]), tmp_path / "lake"
    ingest(location, folder)
    (folder / "copy.png").write_bytes(encoded(picture(1), "PNG"))
    ingest(location, folder)
    cli("forget", "--image-id", sha(jpeg(1)), "--lake", location)
    (folder / "copy.webp").write_bytes(encoded(picture(1), "WEBP"))
    ingest(location, folder)
    assert rows(location, "SELECT group_id FROM groups") == [(sha(encoded(picture(1), "PNG")),)] * 2


def test_every_derived_row_goes(cli, example_lake):
    ((image_id,),) = rows(example_lake, "SELECT image_id FROM results WHERE file = 'photos/cat.jpg'")
    with writing(example_lake, "fit") as lake:
        lake.write("predictions/head=old", "any", pa.table({"image_id": [image_id]}))
    cli("forget", image_id, "--lake", example_lake)
    assert image_id not in all_text(example_lake)
    assert Lake(example_lake).count("features") == Lake(example_lake).count("scores") == 11


def test_an_owners_row_with_no_image_takes_nobody_else_with_it(cli, tmp_path):
    write_jpegs(tmp_path, [1, 2])
    listed = write_list(tmp_path / "l.csv", [",Ann", "1.jpg,Ann", "2.jpg,Bob", ",Bob"], "file,owner")
    ingest(location := tmp_path / "lake", listed)
    cli("forget", "--owner", "ann", "--lake", location)
    assert "Ann" not in all_text(location)
    ingest(location, listed)
    assert rows(location, "SELECT owner, status FROM results") == [
        *((None, "unreadable"), (None, "forgotten"), ("Bob", "ok"), ("Bob", "unreadable"))
    ]


def test_bytes_that_a_killed_ingest_left_without_a_photo_go_too(cli, tmp_path):
    folder, location = write_jpegs(tmp_path / "in", [1, 2]), tmp_path / "lake"
    with mock.patch("sentibank.lake.photos.upsert", side_effect=OSError), pytest.raises(OSError):
        ingest(location, folder)
    cli("forget", folder / "1.jpg", "--lake", location)
    ingest(location, folder)
    assert rows(location, "SELECT image_id FROM images") == [(sha(jpeg(2)),)]
