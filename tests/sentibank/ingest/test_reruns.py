"""What a lake holds after runs, edits and failures."""

import os
import threading
import time

import pandas as pd
import polars as pl
import pytest

from sentibank.download import budget, client
from sentibank.errors import SentibankError, UsageError
from sentibank.ingest import fetching, worker
from sentibank.lake.lake import Lake
from sentibank.storage import open_store
from tests.support.lakes import ingest, rows, write_list
from tests.support.pictures import encoded, jpeg, picture, write_jpegs
from tests.support.web import WebServer


@pytest.fixture(autouse=True)
def _short_backoff(monkeypatch):
    monkeypatch.setattr(client, "_FIRST_BACKOFF_SECONDS", 0.001)


@pytest.fixture
def lake(tmp_path):
    return tmp_path / "lake"


def files(location):
    return [entry for entry in open_store(str(location)).walk() if not entry.key.startswith(("runs/", "lease", "."))]


def test_every_row_gets_a_status_and_each_file_is_stored_once(location, tmp_path, web):
    write_jpegs(tmp_path, [1])
    (tmp_path / "empty.jpg").touch()
    web.routes |= {"/page": b"<html>", "/cut": jpeg(2)[:900], "/big": bytes(20_000)}
    urls = [f"{web.url}/{path}" for path in ("1.jpg", "1.jpg", "none", "page", "cut", "big")]
    lines = [f"{source},00{n}" for n, source in enumerate([*urls, "1.jpg", "empty.jpg", "absent.jpg", "", "."])]
    run = ingest(location, write_list(tmp_path / "l.csv", lines, "url,id"), max_megabytes=0.01)
    expected = "ok ok gone unreadable unreadable too_large ok unreadable gone unreadable unreadable"
    assert rows(location, "SELECT id, status FROM results ORDER BY row") == [
        (f"00{n}", s) for n, s in enumerate(expected.split())
    ]
    assert rows(location, "SELECT count(*) FROM results WHERE (status = 'ok') = (reason IS NOT NULL)") == [(0,)]
    assert rows(location, "SELECT bytes FROM images") == [(jpeg(1),)]
    assert (web.paths.count("/1.jpg"), run.statuses.total(), run.counts["new_images"]) == (1, 11, 1)


def test_rows_added_anywhere_are_fetched_and_no_old_row_is(location, tmp_path, web):
    def listed(numbers):
        return write_list(tmp_path / "l.csv", (f"{web.url}/{n}.jpg" for n in numbers))

    ingest(location, listed(range(100)))
    before = files(location)
    web.seen.clear()
    ingest(location, listed(range(100)))
    assert files(location) == before
    ingest(location, listed([500, *range(50), 501, *range(60, 100), 502]))
    assert sorted(web.paths) == ["/500.jpg", "/501.jpg", "/502.jpg"]
    assert rows(location, "SELECT (SELECT count(*) FROM results), count(*) FROM photos") == [(93, 103)]


def test_a_file_that_changed_is_read_again_even_with_its_old_date(lake, tmp_path):
    path = write_jpegs(tmp_path / "in", [1, 2]) / "1.jpg"
    path.write_bytes(jpeg(1).ljust(9000))
    ingest(lake, path.parent)
    old = path.stat()
    path.write_bytes(jpeg(3).ljust(9000))
    os.utime(path, ns=(old.st_atime_ns, old.st_mtime_ns))
    assert ingest(lake, path.parent).counts["tried"] == 1
    assert rows(lake, "SELECT bytes FROM results JOIN images USING (image_id) WHERE row = 1") == [(path.read_bytes(),)]
    assert rows(lake, "SELECT count(*) FROM photos") == [(2,)]


def test_a_photo_whose_image_is_lost_is_fetched_again(lake, tmp_path):
    ingest(lake, write_jpegs(tmp_path / "in", [1, 2]))
    next((lake / "images").iterdir()).unlink()
    assert ingest(lake, tmp_path / "in").counts["new_images"] == 2


def test_only_retry_rows_are_retried_until_they_are_given_up(lake, tmp_path, web):
    web.routes |= dict.fromkeys(["/down", "/mends"], lambda request: request.reply(503))
    listed = write_list(tmp_path / "l.csv", (f"{web.url}/{path}" for path in ("1.jpg", "none", "down", "mends")))
    assert ingest(lake, listed, give_up_after=2).statuses == {"ok": 1, "gone": 1, "retry": 2}
    web.routes["/mends"] = jpeg(2)
    web.seen.clear()
    assert ingest(lake, listed, give_up_after=2).statuses == {"ok": 2, "gone": 2}
    assert set(web.paths) == {"/down", "/mends"}
    assert ingest(lake, listed, give_up_after=2).counts["tried"] == 0
    assert ingest(lake, listed, give_up_after=3).counts["tried"] == 1


def test_a_refused_row_is_tried_again_once_it_is_allowed(lake, web):
    with pytest.raises(SentibankError, match=r"No image could be read.*--allow-private-hosts"):
        ingest(lake, f"{web.url}/1.jpg", allow_private_hosts=False)
    assert ingest(lake, f"{web.url}/1.jpg").statuses == {"ok": 1}


def test_an_outage_stops_the_run_early_and_the_next_run_mends_it(lake, tmp_path, web):
    web.routes["*"] = lambda request: request.reply(503)
    listed = write_list(tmp_path / "l.csv", (f"{web.url}/{n}" for n in range(1500)))
    with pytest.raises(SentibankError, match="outage"):
        ingest(lake, listed)
    assert len(set(web.paths)) < 800
    assert rows(lake, "SELECT status, count(*) FROM results GROUP BY ALL") == [("retry", 1500)]
    with pytest.raises(SentibankError, match="outage"):
        ingest(lake, listed)
    web.routes["*"] = jpeg(1)
    assert ingest(lake, listed).statuses == {"ok": 1500}


def test_a_stuck_host_does_not_hold_up_another(lake, tmp_path, web):
    others_done = threading.Event()

    def quick(request):
        request.reply(200, jpeg(1))
        if len(web.seen) == 100:
            others_done.set()

    web.routes["*"] = quick
    with WebServer("127.0.0.2") as stuck:
        stuck.routes["*"] = lambda request: request.reply(200, jpeg(2)) if others_done.wait(20) else request.reply(404)
        urls = [f"{server.url}/{n}" for server in (stuck, web) for n in range(100)]
        assert ingest(lake, write_list(tmp_path / "l.csv", urls)).statuses == {"ok": 200}


def test_one_flickr_photo_is_fetched_once_whatever_its_url(lake, tmp_path, web, monkeypatch):
    monkeypatch.setenv("http_proxy", web.url)  # So every request stays on loopback.
    web.routes |= {"/1/77_ab_b.jpg": jpeg(1), "/1/77_ab_s.jpg": jpeg(2)}
    first = ["http://live.staticflickr.com/1/77_ab_s.jpg", "http://farm1.static.flickr.com/1/77_ab_b.jpg"]
    ingest(lake, write_list(tmp_path / "a.csv", [*first, "http://live.staticflickr.com/1/77_ab_z.jpg"]))
    ingest(lake, write_list(tmp_path / "b.csv", ["http://c1.staticflickr.com/2/1/77_ab.jpg?zz=1"]))
    assert web.paths == ["/1/77_ab_z.jpg", "/1/77_ab_b.jpg"]
    assert rows(lake, "SELECT status, bytes FROM results JOIN images USING (image_id)") == [("ok", jpeg(1))] * 4


def test_details_and_labels_follow_the_lists_without_a_fetch(lake, tmp_path, web):
    url = f"{web.url}/1.jpg"
    first = write_list(
        tmp_path / "a.csv", [f'{url},Happy Dog,Ann,"dog, big park"', f"{url},cute_dog,,"], "url,ANP,Owner,tags"
    )
    ingest(lake, first)
    ingest(lake, write_list(tmp_path / "b.csv", [f"old_dog,{url}"], "pair,url"))
    assert rows(lake, "SELECT labels, owner, tags FROM photos") == [
        (["cute_dog", "happy_dog", "old_dog"], "Ann", ["dog", "big park"])
    ]
    ingest(lake, write_list(first, [f"{url},sad_dog,Bo"], "url,anp,owner"))
    assert rows(lake, "SELECT labels, owner FROM photos") == [(["old_dog", "sad_dog"], "Bo")]
    assert len(web.seen) == 1


def test_lists_are_united_by_name_and_clashes_are_set_apart(lake, tmp_path):
    write_jpegs(tmp_path, [1, 2])
    ingest(lake, write_list(tmp_path / "a.csv", ['1.jpg,x,joy,web,"q"'], 'file,Brand,Emotion,source,"a ""b"""'))
    ingest(lake, write_list(tmp_path / "b.csv", ["2.jpg,y,new,mine"], "file,brand,status,input_status"))
    sql = 'SELECT brand, input_emotion, input_source, "a ""b""", input_input_status, input_status, status FROM results'
    assert sorted(rows(lake, sql)) == [
        ("x", "joy", "web", "q", None, None, "ok"),
        ("y", None, None, None, "new", "mine", "ok"),
    ]
    assert pl.read_parquet(lake / "inputs" / "*.parquet").shape == pd.read_parquet(lake / "inputs").shape == (2, 10)


def test_a_list_that_breaks_half_way_replaces_nothing(lake, tmp_path):
    write_jpegs(tmp_path, [1, 2])
    good, bad = write_list(tmp_path / "a.csv", ["1.jpg"]), write_list(tmp_path / "b.csv", ["1.jpg,x"], "url,id")
    ingest(lake, good, bad)
    before = files(lake)
    with pytest.raises(UsageError):
        ingest(lake, write_list(good, ["2.jpg"]), write_list(bad, ["2.jpg,x", "2.jpg,x,y"], "url,id"))
    assert files(lake) == before


def test_images_named_one_by_one_add_up(lake, tmp_path):
    write_jpegs(tmp_path, [1, 2, 3])
    ingest(lake, tmp_path / "1.jpg", tmp_path / "2.jpg")
    ingest(lake, tmp_path / "3.jpg", tmp_path / "1.jpg")
    assert rows(lake, "SELECT parse_filename(source) FROM results ORDER BY row") == [("1.jpg",), ("2.jpg",), ("3.jpg",)]


def test_near_duplicates_are_grouped_across_runs_and_kept(lake, tmp_path):
    ingest(lake, write_jpegs(tmp_path / "in", [1, 2]))
    (tmp_path / "in" / "copy.png").write_bytes(encoded(picture(1, (192, 128)), "PNG"))
    assert ingest(lake, tmp_path / "in").counts["near_duplicates"] == 1
    assert rows(lake, "SELECT count(*), count(DISTINCT group_id) FROM groups") == [(3, 2)]


def test_large_files_are_published_in_several_shards(lake, tmp_path, monkeypatch):
    monkeypatch.setattr(worker, "_SHARD_BYTES", 20_000)
    ingest(lake, write_jpegs(tmp_path / "in", range(60)))
    assert len(Lake(lake).names("images")) > 1
    assert rows(lake, "SELECT count(*) FROM photos JOIN images USING (image_id)") == [(60,)]


def test_images_on_s3_are_read_and_a_replaced_one_is_read_again(lake, bucket):
    for content in (jpeg(1), jpeg(2)):
        with open_store(bucket).publish("in/a b.jpg") as stream:
            stream.write(content)
        ingest(lake, f"{bucket}/in/")
        assert rows(lake, "SELECT bytes FROM results JOIN images USING (image_id)") == [(content,)]


def test_images_that_return_after_a_lost_shard_are_stored_once(lake, tmp_path):
    ingest(lake, write_jpegs(tmp_path / "in", [1, 2]))
    next((lake / "images").iterdir()).unlink()
    ingest(lake, write_jpegs(tmp_path / "in", [3]))
    assert ingest(lake, tmp_path / "in").counts["tried"] == 0
    assert rows(lake, "SELECT count(*), (SELECT count(*) FROM groups) FROM images") == [(3, 3)]


def test_a_bad_image_named_alone_fails_whatever_was_named_before(lake, tmp_path):
    ingest(lake, write_jpegs(tmp_path, [1]) / "1.jpg")
    (tmp_path / "bad.jpg").touch()
    with pytest.raises(SentibankError, match="No image could be read"):
        ingest(lake, tmp_path / "bad.jpg")


def test_a_second_list_is_mentioned_and_can_be_taken_out(cli, location, tmp_path):
    write_jpegs(tmp_path, [1, 2])
    ingest(location, first := write_list(tmp_path / "a.csv", ["1.jpg,x", "2.jpg,y"], "file,old"))
    assert ingest(location, write_list(tmp_path / "b.csv", ["1.jpg"])).counts["rows_of_other_lists"] == 2
    assert cli("forget", first, "--lake", location).code == cli("lists", "--remove", "c", "--lake", location).code == 2
    left = cli("lists", "--remove", first, "--lake", location, "--json").json
    assert left == [{"list": str(tmp_path / "b.csv"), "rows": 1}]
    assert Lake(location).query("FROM inputs").column_names == ["list", "row", "source", "url"]
    assert Lake(location).count("images") == 2


def test_sub_folders_become_a_column(lake, tmp_path):
    write_jpegs(write_jpegs(tmp_path / "in", [1]) / "2026" / "Summer sale", [2])
    ingest(lake, tmp_path / "in")
    assert rows(lake, "SELECT folder FROM results") == [("",), ("2026/Summer sale",)]


def test_accents_spaces_and_blanks_count_however_they_were_typed(lake, tmp_path):
    (tmp_path / "cafe\u0301.jpg").write_bytes(jpeg(1))
    write_jpegs(tmp_path, [2])
    lines = ["caf\u00e9.jpg,Cozy\u00a0cafe\u0301,ann", "2.jpg,#N/A,n/a"]
    ingest(lake, write_list(tmp_path / "l.csv", lines, "file,anp,owner"))
    found = rows(lake, "SELECT status, labels, owner FROM photos ORDER BY source")
    assert found == [("ok", None, None), ("ok", ["cozy_caf\u00e9"], "ann")]


def test_large_files_take_turns_in_memory(lake, tmp_path, web, monkeypatch):
    held, most, examine = set(), [], fetching.examine
    take, release = budget.Share.take, budget.Share.release

    async def counted(share, size):
        await take(share, size)
        held.add(share)
        most.append(len(held))

    monkeypatch.setattr(budget, "_UNITS", 5)
    monkeypatch.setattr(budget.Share, "take", counted)
    monkeypatch.setattr(budget.Share, "release", lambda share: (held.discard(share), release(share)))
    monkeypatch.setattr(fetching, "examine", lambda *given: time.sleep(0.02) or examine(*given))
    for n in range(8):
        web.routes[f"/{n}"] = jpeg(n) + bytes(2 << 20)
        (tmp_path / f"{n}.jpg").write_bytes(jpeg(8 + n) + bytes(2 << 20))
    listed = write_list(tmp_path / "l.csv", [f"{web.url}/{n}\n{n}.jpg" for n in range(8)])
    assert ingest(lake, listed).statuses == {"ok": 16}
    assert max(most) == 2


def test_a_row_past_the_limit_is_refused_in_every_format(lake, tmp_path):
    pd.DataFrame({"file": ["1.jpg"], "note": ["x" * 5_000_000]}).to_parquet(tmp_path / "l.parquet")
    with pytest.raises(UsageError, match=r"Row 1 .* characters"):
        ingest(lake, tmp_path / "l.parquet")
