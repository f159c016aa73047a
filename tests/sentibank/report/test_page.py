"""The report in a real browser."""

from contextlib import ExitStack

import pytest

from sentibank.lake.lake import Lake
from sentibank.report.assemble import write_report
from sentibank.report.settings import ReportSettings
from tests.support.browser import browsing
from tests.support.lakes import rows
from tests.support.planted import planted_lake, posts

TITLES = ["<script>", "</script><script>alert(1)</script>", '"><img src=x onerror=alert(1)>', "<!-- {{ 7 * 7 }}"]


@pytest.fixture
def visit():
    with ExitStack() as stack:
        yield lambda path: stack.enter_context(browsing(path))


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("page")
    listed = [row | {"title": "", "owner": "", "page_url": ""} for row in posts(40)]
    for row, text in zip(listed, TITLES, strict=False):
        row |= {"title": text, "owner": text, "pet": text, "page_url": "javascript:alert(1)"}
    lake = planted_lake(folder / "lake", folder, [*listed, listed[9] | {"file": "missing.jpg"}])
    write_report(Lake(lake), str(folder / "report.html"), ReportSettings(by="pet", title=TITLES[1]))
    return folder / "report.html"


def shown(page):
    return page.locator("#gallery .title").all_inner_texts()


def test_users_text_shows_as_text_and_every_picture_loads(visit, report):
    page = visit(report)
    assert page.title() == page.locator("h1").inner_text() == TITLES[1]
    assert set(TITLES) <= set(page.get_by_role("rowheader").all_inner_texts())
    for title in TITLES:
        page.get_by_label("Find").fill(title)
        assert title in shown(page)
    assert page.locator("script").count() == 1 and page.locator("a:not([href^='#'])").count() == 0
    assert page.evaluate("[...document.images].every((image) => image.naturalWidth > 0)")
    assert "1 of 41 rows" in page.locator("#failures").inner_text()
    assert str(report.parent) not in report.read_text()


def test_the_gallery_filters_sorts_and_pages_by_keyboard(visit, report):
    def titles(rest):
        return [
            title
            for (title,) in rows(
                report.parent / "lake", f"SELECT coalesce(nullif(title, ''), file) FROM results {rest}"
            )
        ]

    page = visit(report)
    page.get_by_label("Order").focus()
    page.keyboard.press("ArrowDown")
    ranked = titles("WHERE status = 'ok' ORDER BY sentiment DESC")
    assert shown(page) == ranked[:24]
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    assert shown(page) == ranked[24:] and page.locator("output").inner_text() == "25 to 40 of 40"
    page.select_option("[name=polarity]", "positive")
    page.select_option("[name=bucket]", label="dog")
    assert shown(page) == titles("WHERE polarity = 'positive' AND pet = 'dog' ORDER BY sentiment DESC") != []
    page.get_by_label("Find").fill("purple_cow")
    assert shown(page) == [] and page.locator("output").inner_text() == "No image matches"


def test_flickr_photos_are_credited_and_shown_thirty_at_most(visit, cli, tmp_path):
    listed = [
        row
        | {"owner": "1@N01", "owner_name": "Ann", "license": "CC BY 2.0"}
        | {"page_url": f"https://www.flickr.com/photos/1@N01/{n}"}
        for n, row in enumerate(posts(40))
    ]
    lake = planted_lake(tmp_path / "lake", tmp_path, listed)
    assert cli("report", tmp_path / "report.html", "--lake", lake, "--sample", 35).code == 0
    page, counts = visit(tmp_path / "report.html"), []
    for link in page.locator("nav a").all():
        link.click()
        counts.append(page.locator("img:visible").count())
        assert page.locator(".credit:visible").all_inner_texts() == ["Ann · CC BY 2.0 Flickr"] * counts[-1]
        assert page.locator("a[href^='https://www.flickr.com/photos/']:visible").count() == counts[-1]
    assert 24 <= max(counts) <= 30 and "SmugMug" in page.locator("footer").inner_text()


def test_the_examples_report_fits_a_phone_and_filters_by_emotion(visit, cli, example_lake, tmp_path):
    assert cli("report", tmp_path / "report.html", "--lake", example_lake, "--by", "subject").code == 0
    page = visit(tmp_path / "report.html")
    page.set_viewport_size({"width": 360, "height": 740})
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    [(emotion, titles)] = rows(example_lake, "SELECT emotion, list(title) FROM results GROUP BY 1 ORDER BY 1 LIMIT 1")
    page.select_option("[name=emotion]", emotion)
    assert sorted(shown(page)) == sorted(titles)


@pytest.mark.parametrize(("arguments", "message"), [(["--by", "nope"], "They have"), (["--where", "false"], "--where")])
def test_a_wrong_call_writes_nothing(cli, report, tmp_path, arguments, message):
    result = cli("report", tmp_path / "report.html", "--lake", report.parent / "lake", *arguments)
    assert result.code == 2 and message in result.err and not list(tmp_path.iterdir())
