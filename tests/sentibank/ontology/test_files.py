import json
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sentibank.errors import UsageError
from sentibank.ontology import files
from sentibank.ontology.anps import PLUTCHIK, make_anp
from sentibank.ontology.files import ontology_csv, read_ontology

EXPECTED = (make_anp("happy_dog", 0.8), make_anp("dirty_café", -0.5))

words = st.text("bdgkmzeouéñ", min_size=3, max_size=8)  # These letters spell no heading.
values = st.none() | st.integers(-100, 100).map(lambda value: value / 100)
ontologies = st.lists(
    st.builds(make_anp, st.builds("{}_{}".format, words, words), values, st.none() | st.sampled_from(PLUTCHIK)),
    min_size=1,
    max_size=8,
    unique_by=lambda anp: anp.name,
).map(tuple)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("ontology") / "pairs.csv"


def read(path, text, encoding="utf-8"):
    path.write_bytes(text.encode(encoding))
    return read_ontology(str(path))


@pytest.mark.parametrize(
    ("name", "count", "first", "derived"),
    [
        ("deepsentibank_2089_classes.json", 2089, "abandoned_asylum", True),
        ("3244ANPs.txt", 3244, "beautiful_flower", False),
        ("1200ANPsv1.1.txt", 1200, "cloudy_moon", True),
        ("mvso_english_label.txt", 4342, "old_city", True),
    ],
)
def test_published_files_are_read_as_they_are(shared, name, count, first, derived):
    anps = read_ontology(str(shared / "ontology" / name))
    assert (len(anps), anps[0].name, {anp.derived for anp in anps}) == (count, first, {derived})


def test_the_papers_classes_keep_their_output_order(shared):
    path = shared / "ontology" / "deepsentibank_2089_classes.json"
    assert [anp.name for anp in read_ontology(str(path))] == json.loads(path.read_text())


@pytest.mark.parametrize(
    "text",
    [
        "anp,sentiment\nhappy_dog,0.8\ndirty_café,-0.5\n",
        "Pair;Sentiment\r\nHappy Dog;0,8\r\n;\r\nDirty Café;\N{MINUS SIGN}0,5\r\n",
        "Pairs for spring, draft 2\n\nID\tNOUN\tAdjective\tScore\n1\tdog\thappy\t+.8\n2\tcafé\tdirty\t-0.50\n",
        'sep=,\nnotes,anp,sentiment (-1 to 1),\n"a, b\nc",happy dog,"0,8",\n,dirty café,-5E-1,',
        "anp,sentiment\rhappy_dog,0.8\ranp,sentiment\rdirty_café,-0.5\rhappy dog,0.8",
        "anp,vso_sentiment\nhappy_dog,1.6\ndirty_café,-1\n",
        "happy_dog,0.8\ndirty_café,-0.5\n",
        "happy_dog,1.6\ndirty_café,-1\n",
        "# mine\nhappy;dog;0,8\ndirty;café;-0,5\n",
        "About.\n1. happy [sentiment: 1]\n\thappy_dog [sentiment: 1.60] [#imgs: 1,200]\n\tdirty_café [sentiment: -1]",
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_every_layout_gives_the_same_pairs(path, text, encoding):
    assert read(path, text, encoding) == EXPECTED


def test_a_blank_value_is_derived(path):
    anps = read(path, "anp,sentiment\nhappy_dog,\nsad_cat,N/A\nred_car,0\nold_car\n")
    assert [anp.derived for anp in anps] == [True, True, False, True]


def test_an_edited_derived_value_becomes_the_users_own(path):
    assert read(path, "anp,sentiment,derived\nhappy_dog,-0.2,true\n") == (make_anp("happy_dog", -0.2),)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no pairs"),
        ("anp,sentiment\n", "no pairs"),
        ("anp\nhappy_dog\n\ndog\n", "line 4: 'dog' is not an adjective-noun pair"),
        ("anp,sentiment\nhappy_dog,good\n", "line 2: the sentiment 'good' is not a number"),
        ("anp,sentiment\nhappy_dog,1.5\n", "line 2: .* vso_sentiment"),
        ("happy_dog,4\n", "line 1: .* out of range"),
        ("anp,sentiment\nhappy_dog,0,8\n", "line 2: more cells than the header"),
        ("anp,sentiment\n,0.8\n", "line 2: the pair is missing"),
        ("anp,sentiment,Sentiment\nhappy_dog,1,0\n", "line 1: .* mean the same"),
        ("anp,sentiment\nhappy_dog,1\nHappy Dog,0\n", "line 3: happy_dog has another sentiment at line 2"),
        ("anp,rating\nhappy_dog,-0.5\nsad_cat,1\n", "line 1: .*'rating'"),
        ('anp,notes\nhappy_dog,"open\nsad_cat,\n', "line 2: .*quote"),
        ("Spring report\nhappy_dog,1\nsad_cat,-1\n", "line 1: a title or a pair"),
        ("happy_dog,sad_cat\n", "line 1: can't tell the columns apart"),
        ("happy_dog [sentiment: 1]\nsad_cat\n", "line 2: write it like"),
        ('["happy_dog",\n', "line 2: .* list of names"),
        ('{"happy_dog": 1}', "more than names"),
        ("<!DOCTYPE html>", "web page"),
        ("PK\x03\x04", "save it as CSV"),
    ],
)
def test_bad_input_names_the_place_and_the_fix(path, text, message):
    with pytest.raises(UsageError, match=message):
        read(path, text)


@pytest.mark.parametrize("limit", ["MAX_PAIRS", "MAX_BYTES"])
def test_a_file_past_a_limit_is_refused(path, monkeypatch, limit):
    monkeypatch.setattr(files, limit, 1)
    with pytest.raises(UsageError, match="limit"):
        read(path, "happy_dog\nsad_cat\n")


def test_a_missing_file_is_a_usage_error(tmp_path):
    with pytest.raises(UsageError, match=r"absent\.csv"):
        read_ontology(str(tmp_path / "absent.csv"))


def test_a_url_is_read_and_a_dead_one_is_a_usage_error(tmp_path):
    (tmp_path / "pairs.csv").write_bytes(ontology_csv(EXPECTED, {}))
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            assert read_ontology(f"http://127.0.0.1:{server.server_port}/pairs.csv") == EXPECTED
            with pytest.raises(UsageError, match="404"):
                read_ontology(f"http://127.0.0.1:{server.server_port}/absent.csv")
        finally:
            server.shutdown()


@given(ontologies)
def test_what_is_written_reads_back_unchanged(path, anps):
    path.write_bytes(ontology_csv(anps, {"photos": range(len(anps))}))
    assert read_ontology(str(path)) == anps


@given(ontologies, st.sampled_from(",;\t"), st.sampled_from(["\n", "\r\n"]), st.booleans(), st.booleans())
def test_the_dialect_does_not_change_the_pairs(path, anps, delimiter, newline, header, upper):
    rows = [["adjective", "noun", "sentiment"]] * header
    mark = "." if delimiter == "," else ","
    rows += [[anp.adjective, anp.noun, str(anp.sentiment).replace(".", mark)] for anp in anps]
    text = newline.join(delimiter.join(row) for row in rows)
    found = read(path, text.upper() if upper else text, "utf-8-sig")
    assert found == tuple(make_anp(anp.name, anp.sentiment) for anp in anps)


@given(st.lists(st.sampled_from([*',;\t\n\r"[] #\0', "anp", "sentiment", "noun", "happy_dog", "0.5", "-2", "1e999"])))
def test_any_text_gives_pairs_or_a_usage_error(path, pieces):
    try:
        assert len(read(path, "".join(pieces))) > 0
    except UsageError as error:
        assert str(path) in str(error)


def test_the_only_column_of_fractions_is_not_passed_over(tmp_path):
    (tmp_path / "pairs.csv").write_text("anp,rating,photos\nhappy dog,0.8,12\nsad cat,0.1,40\n")
    with pytest.raises(UsageError, match="'rating' sentiment"):
        read_ontology(str(tmp_path / "pairs.csv"))
