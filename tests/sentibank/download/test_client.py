import asyncio
import socket
import time
from email.utils import formatdate

import pytest
from aiohttp.abc import AbstractResolver

from sentibank.download import client
from sentibank.download.budget import Budget, Share
from sentibank.download.guard import is_public
from sentibank.download.pacing import Pacer
from sentibank.download.settings import DownloadSettings
from sentibank.errors import UsageError
from sentibank.images.decode import BadImage
from tests.support.pictures import jpeg


@pytest.fixture(autouse=True)
def _short_backoff(monkeypatch):
    monkeypatch.setattr(client, "_FIRST_BACKOFF_SECONDS", 0.01)


class ToLoopback(AbstractResolver):
    """Every name is this machine."""

    async def resolve(self, host, port=0, family=0):
        return [{"hostname": host, "host": "127.0.0.1", "port": port, "family": socket.AF_INET, "proto": 0, "flags": 0}]

    async def close(self):
        pass


def fetch(*urls, max_bytes=10**6, **settings):
    """Each URL's body, or its status and reason, fetched one after another."""
    settings = DownloadSettings(**{"allow_private_hosts": True} | settings)

    async def run():
        downloader = client.Downloader(settings, max_bytes, Pacer(settings.rate, settings.host_rates), ToLoopback())
        results = []
        for url in urls:
            try:
                results.append(await downloader.fetch(url, Share(Budget())))
            except BadImage as error:
                results.append(f"{error.status}: {error.reason}")
        await downloader.close()
        return results

    return asyncio.run(run())


def in_turn(*replies):
    """A route that gives these (status, headers) first, and then an image."""
    left = list(replies)
    return lambda request: request.reply(left[0][0], **left.pop(0)[1]) if left else request.reply(200, jpeg(1))


def test_connections_are_kept_alive_and_name_the_project(web):
    web.routes["/é, b.jpg"] = jpeg(3)
    assert fetch(f"{web.url}/1.jpg", f"{web.url}/é, b.jpg", f"{web.url}/%C3%A9,%20b.jpg") == [jpeg(1), jpeg(3), jpeg(3)]
    assert len({seen.port for seen in web.seen}) == 1
    assert web.seen[0].headers["User-Agent"].startswith("DeepSentiBank/")


@pytest.mark.parametrize(
    ("code", "status", "requests"), [(404, "gone", 1), (410, "gone", 1), (403, "refused", 1), (503, "retry", 3)]
)
def test_only_passing_failures_are_asked_for_again(web, code, status, requests):
    web.routes["*"] = lambda request: request.reply(code)
    assert fetch(f"{web.url}/x") == [f"{status}: HTTP {code}"]
    assert len(web.seen) == requests


def test_a_passing_failure_passes(web):
    web.routes["*"] = in_turn((500, {}), (429, {}))
    assert fetch(f"{web.url}/x") == [jpeg(1)]


@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_is_honoured(web, as_date):
    web.routes["*"] = in_turn((429, {"Retry_After": formatdate(time.time() + 2.2, usegmt=True) if as_date else 1}))
    assert fetch(f"{web.url}/x") == [jpeg(1)]
    assert web.seen[1].at - web.seen[0].at >= 0.9


def test_a_pause_beyond_the_deadline_defers_the_host_without_asking_again(web):
    web.routes["*"] = in_turn((429, {"Retry_After": 3600}))
    assert all(
        result.startswith("retry") and "Retry-After" in result for result in fetch(f"{web.url}/x", f"{web.url}/y")
    )
    assert len(web.seen) == 1


def test_a_429_halves_the_rate():
    async def spacing():
        pacer = Pacer(20, {})
        await pacer.slow_down("h", 0)
        await pacer.wait_turn("h", 1)
        start = time.monotonic()
        await pacer.wait_turn("h", 1)
        return time.monotonic() - start

    assert asyncio.run(spacing()) > 0.09


def test_flickr_is_paced_by_default_across_its_hosts(web):
    fetch(
        *(f"http://{host}:{web.server_port}/1.jpg" for host in ("live.staticflickr.com", "farm1.static.flickr.com") * 3)
    )
    assert web.seen[-1].at - web.seen[0].at > 0.4


def test_waiting_for_a_turn_does_not_use_up_the_deadline(web):
    assert fetch(f"{web.url}/1.jpg", f"{web.url}/2.jpg", rate=0.5, deadline=1.5) == [jpeg(1), jpeg(2)]


def test_a_server_that_drips_for_ever_ends_as_retry(web):
    def drip(request):
        request.reply(200, Content_Length=10**5)
        for _ in range(200):
            request.wfile.write(b"x")
            time.sleep(0.05)

    web.routes["*"] = drip
    assert fetch(f"{web.url}/x", deadline=0.4) == ["retry: no whole answer within 0.4 s (--deadline)"]


@pytest.mark.parametrize("length", [None, 10**9])
def test_the_byte_cap_holds_with_or_without_a_stated_length(web, length):
    web.routes["*"] = lambda request: request.reply(200, bytes(5000), Content_Length=length)
    assert fetch(f"{web.url}/x", max_bytes=1000)[0].startswith("too_large")


def test_a_body_cut_short_is_unreadable(web):
    web.routes["*"] = lambda request: request.reply(200, jpeg(1)[:500], Content_Length=9000, Connection="close")
    assert fetch(f"{web.url}/x") == ["unreadable: the body was cut short"]


def test_redirects_are_followed_to_an_image_a_placeholder_or_a_limit(web):
    for path, target in {"/a": "/1.jpg", "/b": "/pw/photo_unavailable_l.png", "/c": "/c", "/d": "file:///x"}.items():
        web.routes[path] = lambda request, target=target: request.reply(302, Location=target)
    image, *failures = fetch(*(f"{web.url}/{path}" for path in "abcd"))
    assert image == jpeg(1)
    assert [failure.partition(":")[0] for failure in failures] == ["gone", "unreadable", "refused"]


def test_what_is_not_an_http_url_gets_a_status():
    results = fetch("ftp://127.0.0.1/a", "http://", "http://[::1", "http://127.0.0.1:99999/")
    assert [result.partition(":")[0] for result in results] == ["refused", "unreadable", "unreadable", "unreadable"]


@pytest.mark.parametrize(
    "host", ["127.0.0.1", "127.1", "2130706433", "0x7f.1", "[::1]", "[::ffff:127.0.0.1]", "looks-public.test"]
)
@pytest.mark.parametrize("proxied", [False, True])
def test_loopback_is_refused_by_default_however_it_is_spelt(web, monkeypatch, host, proxied):
    if proxied:
        monkeypatch.setenv("http_proxy", web.url)
        monkeypatch.setenv("no_proxy", "")
    (result,) = fetch(f"http://{host}:{web.server_port}/1.jpg", allow_private_hosts=False)
    assert result.startswith("refused")
    assert "--allow-private-hosts" in result
    assert web.seen == []


def test_a_redirect_is_judged_like_the_first_request(web, monkeypatch):
    monkeypatch.setattr("sentibank.download.guard.is_public", lambda address: address == "127.0.0.1")
    web.routes["/out"] = lambda request: request.reply(302, Location=f"http://127.0.0.2:{web.server_port}/1.jpg")
    assert fetch(f"{web.url}/out", allow_private_hosts=False)[0].startswith("refused: 127.0.0.2")
    assert web.paths == ["/out"]


def test_addresses_are_classed_without_being_contacted():
    private = [
        "10.0.0.1",
        "169.254.0.1",
        "100.64.0.1",
        "0.0.0.0",
        "224.0.0.1",
        "fd00::1",
        "fe80::1%1",
        "64:ff9b::a00:1",
        "::7f00:1",
    ]
    assert [address for address in private if is_public(address)] == []
    assert all(map(is_public, ["93.184.216.34", "2606:2800::1", "64:ff9b::5db8:d822"]))


def test_proxy_variables_are_honoured(web, monkeypatch):
    monkeypatch.setenv("http_proxy", web.url)
    monkeypatch.setenv("no_proxy", "direct.test")
    assert fetch("http://far.test/1.jpg", f"http://direct.test:{web.server_port}/2.jpg") == [jpeg(1), jpeg(2)]
    assert [seen.target for seen in web.seen] == ["http://far.test/1.jpg", "/2.jpg"]


def test_a_signed_url_is_sent_as_typed_and_so_is_a_redirect(web):
    signed = "/a%2Fb/../c?url=https%3A%2F%2Fx%2Fa%2Cb&sig=a%2Fb%3D+%7e"
    web.routes |= {"/from": lambda request: request.reply(302, Location="/c?sig=a%2Fb%2C"), "*": jpeg(1)}
    fetch(web.url + signed, f"{web.url}/from", f"{web.url}/100% sure#part")
    assert [seen.target for seen in web.seen] == [signed, "/from", "/c?sig=a%2Fb%2C", "/100%25%20sure"]


def test_short_pauses_in_a_row_end_at_the_deadline(web):
    web.routes["*"] = lambda request: request.reply(503, Retry_After=1)
    results = fetch(*(f"{web.url}/{n}" for n in range(5)), deadline=1.5)
    assert all(result.startswith("retry") for result in results)
    assert len(web.seen) <= 4


def test_a_problem_with_the_proxy_condemns_no_url(web, monkeypatch):
    web.routes["*"] = lambda request: request.reply(407)
    monkeypatch.setenv("http_proxy", web.url)
    assert fetch("http://far.test/1.jpg") == ["retry: HTTP 407"]
    monkeypatch.setenv("http_proxy", "http://u:p#w@127.0.0.1:9")
    with pytest.raises(UsageError, match="http_proxy"):
        fetch("http://far.test/1.jpg")


def test_a_name_that_cannot_be_looked_up_gets_a_status_behind_a_proxy(web, monkeypatch):
    async def encode_only(resolver, host, *_):
        host.encode("idna")

    monkeypatch.setattr(ToLoopback, "resolve", encode_only)
    monkeypatch.setenv("http_proxy", web.url)
    assert fetch("http://img..test/a.jpg", allow_private_hosts=False) == ["unreadable: not a valid URL"]
