import csv

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sentibank.lake.lake import Lake
from sentibank.ontology import phrases, words
from sentibank.ontology.anps import make_anp
from sentibank.ontology.files import read_ontology
from tests.support.lakes import ingest, rows, write_list
from tests.support.pictures import write_jpegs


def names(mentions):
    return {f"{mention.adjective}_{mention.noun}" for mention in mentions if not mention.as_name}


@pytest.mark.parametrize(
    ("text", "pairs"),
    [
        ("A little girl runs in a grassy field.", {"little_girl", "grassy_field"}),
        ("The brown dog jumps for a red tennis ball", {"brown_dog", "red_ball"}),
        ("a small, black and white cat", {"small_cat", "black_cat", "white_cat"}),
        ("A man wearing gloves holds a smiling baby", {"smiling_baby"}),
        ("Beautiful Sunset", {"beautiful_sunset"}),
        ("We walked over the Golden Gate with many other people", set()),
        ('It was <a href="https://example.org/happy-dog">beautiful</a>. Dogs ran. #darkalley', {"dark_alley"}),
    ],
)
def test_pairs_in_text(text, pairs):
    assert names(phrases.in_text(text)) == pairs


def test_tags_are_split_unless_they_are_words_or_names():
    assert {names(phrases.in_tag(tag)).pop() for tag in ("happydog", "Happy Dog", "#happy_dog")} == {"happy_dog"}
    assert names(phrases.in_tag("abandonedhouse")) == {"abandoned_house"}
    assert not any(names(phrases.in_tag(tag)) for tag in ("greenhouse", "newyork", "blackbird", "nikon", "2014"))


def test_plurals():
    assert list(map(words.singular, ["dogs", "children", "leaves", "jeans"])) == ["dog", "child", "leaf", "jeans"]


@given(st.lists(st.sampled_from(["happy", "Dog", "eyes", "and", "a", " ", " ", "#", "-", "_"]) | st.text(max_size=2)))
def test_any_text_gives_valid_pairs(pieces):
    for name in names([*phrases.in_text("".join(pieces)), *phrases.in_tag("".join(pieces))]):
        assert make_anp(name).name == name


@pytest.fixture
def listed(tmp_path):
    lines = [
        "0.jpg,ann,happydog joy,,,Calm Lake",
        "1.jpg,bob,happydogs joy goldengate,,,",
        "2.jpg,cat,goldengate,My happy dog,,happy_dog",
        "3.jpg,ann,sadface goldengate,,We drove over the Golden Gate,",
        "4.jpg,ann,sadface,,a sad face,",
    ]
    return write_list(
        write_jpegs(tmp_path / "in", range(5)) / "list.csv", lines, "file,owner,tags,title,Description,anp"
    )


def test_build_counts_publishers_and_labels_photos_as_ingest_would(cli, location, listed, tmp_path):
    ingest(location, listed)
    output = tmp_path / "found.csv"
    result = cli("ontology", "build", "--lake", location, "--output", output, "--min-publishers", 2)
    assert "1 named entities" in result.out
    assert read_ontology(str(output)) == (make_anp("happy_dog", None, "joy"),)
    (row,) = csv.DictReader(output.read_text().splitlines())
    assert (row["publishers"], row["joy"], row["fear"]) == ("3", "2", "0")
    labels = "SELECT labels FROM photos ORDER BY source"
    assert rows(location, labels) == [
        (["calm_lake", "happy_dog"],),
        (["happy_dog"],),
        (["happy_dog"],),
        (None,),
        (None,),
    ]
    files = list(Lake(location).store.walk("photos"))
    ingest(location, listed)
    assert list(Lake(location).store.walk("photos")) == files

    cli("ontology", "build", "--lake", location, "-o", output, "--min-publishers", 1, "--column", "description")
    assert rows(location, labels) == [(["calm_lake"],), (None,), (["happy_dog"],), (None,), (["sad_face"],)]
    assert cli("ontology", "show", output, "--noun", "Face", "--json").json == [make_anp("sad_face").model_dump()]
    assert cli("ontology", "show", output, "--noun", "dog", "--json").json == []


def test_build_says_what_to_change(cli, listed, tmp_path):
    ingest(lake := tmp_path / "lake", listed)
    build = ("ontology", "build", "--lake", lake, "--output", tmp_path / "found.csv")
    assert "They have: Description, anp, file" in cli(*build, "--column", "caption").err
    assert "fewer than 9 publishers" in cli(*build, "--min-publishers", 9).err
    assert not (tmp_path / "found.csv").exists()


def test_build_never_writes_over_an_input_or_a_value_that_the_user_set(cli, listed, tmp_path):
    ingest(lake := tmp_path / "lake", listed)
    build = ("ontology", "build", "--lake", lake, "--min-publishers", 2, "--output")
    cli(*build, edited := tmp_path / "found.csv")
    edited.write_text(edited.read_text().replace(str(make_anp("happy_dog").sentiment), "0.1"))
    (own := tmp_path / "own.txt").write_text("calm_sea\n")
    for path in (listed, edited, own):
        before = path.read_bytes()
        assert cli(*build, path).code == 2
        assert path.read_bytes() == before
