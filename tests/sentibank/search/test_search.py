import pytest
from PIL import Image

from tests.support import EXAMPLES
from tests.support.lakes import rows
from tests.support.pictures import encoded, jpeg, picture
from tests.support.planted import planted_lake, posts

POSTS = [row | {"score": "theirs"} for row in posts(40)]


@pytest.fixture(scope="module")
def lake(tmp_path_factory):
    folder = tmp_path_factory.mktemp("search")
    (folder / "7.png").write_bytes(encoded(picture(7), "PNG"))
    planted_lake(folder / "lake", folder, POSTS[:20])
    return planted_lake(folder / "lake", folder, [*POSTS, POSTS[3], POSTS[7] | {"file": "7.png"}])


@pytest.fixture
def search(cli, lake):
    return lambda *arguments: cli("search", "--lake", lake, *arguments)


def test_an_anp_ranks_by_its_stored_probability_with_one_hit_for_each_group(search, lake):
    stored = rows(lake, "SELECT DISTINCT anp[2] AS p FROM features ORDER BY p DESC")
    hits = search("Sad Cat", "--limit", 100, "--format", "json").json
    assert [hit["rank"] for hit in hits] == list(range(1, 41))
    assert [hit["score"] for hit in hits] == pytest.approx([p for (p,) in stored], rel=1e-4)
    assert {hit["input_score"] for hit in hits} == {"theirs"}


def test_a_filter_applies_before_the_limit_and_before_groups_are_merged(search):
    hits = search("--anp", "happy_dog", "--where", "mood = 'negative' -- a comment", "--limit", 5, "--format", "json")
    assert [hit["mood"] for hit in hits.json] == ["negative"] * 5
    for name in ("7.jpg", "7.png"):
        assert [hit["file"] for hit in search("red_car", "--where", f"file = '{name}'", "--format", "json").json] == [
            name
        ]
    assert "meets --where" in search("red_car", "--where", "false").err


def test_an_image_id_finds_its_own_image_first(search, lake):
    [(image_id,)] = rows(lake, "SELECT image_id FROM results WHERE file = '12.jpg'")
    first = search(image_id, "--format", "json").json[0]
    assert (first["file"], first["score"]) == ("12.jpg", pytest.approx(1))


def test_a_sheet_is_a_page_or_a_picture_and_never_replaces_a_photo(search, lake, tmp_path):
    for name in ("hits.html", "hits.png"):
        assert search("happy_dog", "--limit", 7, "--sheet", tmp_path / name).code == 0
    assert (tmp_path / "hits.html").read_text().count("<img ") == 7
    assert len(Image.open(tmp_path / "hits.png").getcolors(1 << 24)) > 10_000
    assert search("happy_dog", "--sheet", lake.parent / "1.jpg").code == 2
    assert (lake.parent / "1.jpg").read_bytes() == jpeg(1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "one thing"),
        (["a", "--text", "b"], "one thing"),
        (["--anp", "hapy_dog"], "nearest are happy_dog"),
        (["a dog on a beach"], "text tower"),
        (["0" * 64], "no scored image"),
        (["happy_dog", "--where", "nope"], "nope"),
        (["happy_dog", "--sheet", "hits.pdf"], ".html"),
    ],
)
def test_a_wrong_call_names_its_fix(search, arguments, message):
    result = search(*arguments)
    assert result.code == 2 and message in result.err


def test_words_and_a_picture_find_the_example_photos(cli, example_lake, tmp_path):
    Image.open(EXAMPLES / "photos" / "cat.jpg").rotate(10).save(tmp_path / "tilted.png")
    for query, found in [("a hot drink on a saucer", "photos/coffee.jpg"), (tmp_path / "tilted.png", "photos/cat.jpg")]:
        assert cli("search", query, "--lake", example_lake, "--format", "json").json[0]["file"] == found
