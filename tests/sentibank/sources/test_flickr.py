"""Against a loopback server that behaves as Flickr's search is reported to, quirks included."""

import json
from itertools import pairwise
from urllib.parse import parse_qsl, urlsplit

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sentibank.errors import SentibankError, UsageError
from sentibank.lake.lake import Lake
from sentibank.sources import open_sources
from sentibank.sources.flickr import FlickrSettings
from sentibank.sources.flickr_api import parse_page
from tests.support.lakes import ingest, rows

KEY = "0123secret4567key"
QUICK = {"calls_per_hour": 3.6e6}


class Flickr:
    def __init__(self, web):
        self.web, self.uploads, self.mishaps, self.queries = web, {}, [], []
        web.routes["/rest"] = self.search

    def search(self, request):
        self.queries.append(query := dict(parse_qsl(urlsplit(request.path).query)))
        if self.mishaps:
            return request.reply(*self.mishaps.pop(0))
        low, high = int(query.get("min_upload_date", 0)), int(query.get("max_upload_date", 2**40))
        found = sorted((n for n, date in self.uploads.items() if low <= date <= high), key=lambda n: -self.uploads[n])
        size = int(query["per_page"])
        start = min((int(query["page"]) - 1) * size, 4000 - size)  # Pages past the cap repeat.
        page = {
            "pages": str(-(-len(found) // size)),
            "total": "",
            "photo": list(map(self.photo, found[start : start + size])),
        }
        return request.reply(200, json.dumps({"stat": "ok", "photos": page}).encode())

    def photo(self, n):
        kind = str if n % 2 else int
        photo = {"id": kind(2**33 + n), "owner": "1@N0", "title": n, "tags": "happydog park", "license": kind(4)}
        return photo | {"dateupload": kind(self.uploads[n]), "url_m" if n % 3 else "url_s": f"{self.web.url}/{n}.jpg"}


@pytest.fixture
def flickr(web, monkeypatch):
    monkeypatch.setenv("FLICKR_API_KEY", KEY)
    monkeypatch.setenv("FLICKR_API_ENDPOINT", f"{web.url}/rest")
    return Flickr(web)


def search(notes=None, text="flickr:Happy Dog", **settings):
    listings = open_sources([text], search=FlickrSettings(**QUICK | settings))
    return [row.source for listing in listings for row in listing.rows({} if notes is None else notes)]


def fail(code, message):
    return 200, json.dumps({"stat": "fail", "code": code, "message": message}).encode()


def test_date_windows_get_past_the_cap_without_repeats(flickr):
    flickr.uploads = {n: 1000 + n // 7 for n in range(9000)}
    found = search(per_anp=20_000)
    assert len(found) == len(set(found)) == 9000
    assert len(search()) == 1000
    assert flickr.queries[0]["tags"] == "happydog"
    assert "0" not in flickr.queries[0]["license"].split(",")


def test_a_second_with_more_than_the_cap_is_recorded_and_passed(flickr):
    flickr.uploads = {n: 2000 if n < 5000 else 1000 for n in range(5010)}
    assert len(search(notes := {}, per_anp=20_000)) == 3010
    assert notes["truncated_seconds"] == [2000]


def test_passing_failures_are_retried(flickr):
    flickr.uploads = {1: 1000}
    empty = (200, b'{"stat": "ok", "photos": {"pages": 1, "photo": []}}')
    flickr.mishaps = [
        (429, b"<html>slow</html>"),
        (502, b"<html>"),
        (200, b"<html>"),
        fail("105", "unavailable"),
        empty,
    ]
    assert len(search(match="text")) == 1
    assert flickr.queries[-1]["text"] == "happy dog"


def test_calls_are_spaced_to_the_quota_across_searches(flickr, tmp_path):
    (tmp_path / "o.csv").write_text("anp\nhappy_dog\nsad_cat\nold_car\n")
    search(text=f"flickr:@{tmp_path}/o.csv", calls_per_hour=18_000)
    assert [query["tags"] for query in flickr.queries] == ["happydog", "sadcat", "oldcar"]
    assert sum(later.at - earlier.at for earlier, later in pairwise(flickr.web.seen)) > 0.3


def test_a_later_run_asks_only_for_newer_uploads_and_keeps_the_old_rows(flickr, tmp_path):
    flickr.uploads = {1: 1000, 2: 2000}
    ingest(tmp_path, "flickr:happy_dog", flickr=QUICK)
    flickr.uploads[3] = 3000
    flickr.web.seen.clear()
    ingest(tmp_path, "flickr:happy_dog", flickr=QUICK)
    assert flickr.queries[-1]["min_upload_date"] == "2000"
    assert flickr.web.paths == ["/rest", "/3.jpg"]
    assert rows(tmp_path, "SELECT title, status FROM results ORDER BY row") == [("2", "ok"), ("1", "ok"), ("3", "ok")]
    assert rows(tmp_path, "SELECT owner, tags, license, page_url, labels FROM photos WHERE title = '1'") == [
        ("1@N0", ["happydog", "park"], "CC BY 2.0", f"https://www.flickr.com/photos/1@N0/{2**33 + 1}", ["happy_dog"])
    ]


def test_a_refused_key_stops_the_run_and_is_written_nowhere(flickr, tmp_path):
    flickr.mishaps = [fail(100, f"Invalid API Key ({KEY} has expired)")]
    with pytest.raises(SentibankError, match=r"code 100.*FLICKR_API_KEY") as caught:
        ingest(tmp_path, "flickr:happy_dog", flickr=QUICK)
    assert KEY not in f"{caught.value} {Lake(tmp_path).query('FROM runs').to_pylist()}"
    assert len(flickr.queries) == 1


def test_a_missing_key_is_a_wrong_call():
    with pytest.raises(UsageError, match="FLICKR_API_KEY"):
        search()


KEYS = st.sampled_from(["stat", "photos", "photo", "pages", "code", "id"])
JSON = st.recursive(
    st.sampled_from(["ok", "", 1, None, 1e999]),
    lambda inner: st.lists(inner) | st.dictionaries(KEYS, inner),
    max_leaves=8,
)


@given(
    st.binary()
    | st.builds(
        lambda value: json.dumps(value).encode(), JSON | st.fixed_dictionaries({"stat": st.just("ok"), "photos": JSON})
    )
)
def test_any_reply_is_a_page_or_a_known_failure(body):
    try:
        photos, pages = parse_page(body)
    except (ValueError, SentibankError):
        return
    assert isinstance(pages, int)
    assert all(photo["id"] for photo in photos)
