import numpy as np
import pytest
from scipy import stats

from sentibank.errors import UsageError
from sentibank.lake.lake import Lake
from sentibank.report.buckets import make_buckets
from sentibank.report.scope import open_scope
from sentibank.report.sections import anps, comparison, images
from sentibank.report.settings import ReportSettings
from tests.support.lakes import rows
from tests.support.planted import MODEL, planted_lake, posts

POSTS = posts(60)


@pytest.fixture(scope="module")
def scope(tmp_path_factory):
    folder = tmp_path_factory.mktemp("figures")
    reposts = [row | {"pet": "Viral"} for row in POSTS[:3] * 20]
    lake = Lake(planted_lake(folder / "lake", folder, [*POSTS, *reposts]))
    with lake.connect() as connection:
        yield open_scope(lake, MODEL, ReportSettings(by="pet"), connection)


def sentiments(scope, where):
    return np.array(rows(scope.lake.url, f"SELECT DISTINCT sentiment FROM results WHERE {where} ORDER BY 1"))[:, 0]


@pytest.mark.parametrize("pet", ["dog", "cat", "Viral"])
def test_an_interval_is_student_s_over_distinct_images_however_often_they_are_posted(scope, pet):
    [row] = [row for row in comparison.comparison(scope).values["rows"] if row["name"] == pet]
    values = sentiments(scope, f"pet = '{pet}'")
    expected = np.clip(stats.ttest_1samp(values, 0).confidence_interval(), -1, 1)
    assert [row["mean"], row["low"], row["high"]] == pytest.approx([values.mean(), *expected], abs=1e-6)


def test_the_most_distinctive_pairs_are_the_planted_ones(scope):
    sides = anps.distinctive(scope).values["sides"]
    assert [sides[pet][0]["anp"] for pet in ("dog", "cat", "fish")] == ["happy_dog", "sad_cat", "calm_lake"]


def test_the_commonest_pair_and_the_extremes_agree_with_sql(scope):
    first = anps.commonest(scope).values["pairs"][0]
    sql = "SELECT count(*) AS n FROM results, unnest(top_anps[:3]) t(anp) GROUP BY anp ORDER BY n DESC"
    assert first["n"] == rows(scope.lake.url, sql)[0][0] and len(set(first["examples"])) == 3
    ranked = [image_id for (image_id,) in rows(scope.lake.url, "SELECT image_id FROM scores ORDER BY sentiment")]
    assert images.extremes(scope).values["ends"] == {"positive": ranked[::-1][:12], "negative": ranked[:12]}


def named(texts, column="x", **settings):
    buckets = make_buckets(dict.fromkeys(texts, 1), column, ReportSettings(by=column, **settings))
    return [buckets.names[buckets.of_text[text]] for text in texts]


def test_any_column_becomes_a_few_buckets():
    assert named(["Nike", "nike ", "NA", ""]) == ["Nike", "Nike", "NA", "(empty)"]
    assert named(["10", "9", "9.0", "n/a"]) == ["10", "9", "9", "(empty)"]
    assert named([str(number) for number in range(1, 101)])[19:21] == ["1 to 20", "21 to 40"]
    assert named([f"brand {number:03}" for number in range(100)])[23:25] == ["brand 023", "(76 others)"]
    assert named(["2024-03-06 10:00", "2024-03-07"], period="week") == ["Week of 2024-03-04"] * 2
    assert named([f"{day}/{month}/2024" for month in range(1, 13) for day in (1, 14, 28)])[3] == "2024-02"
    assert named(["1700000000"], "uploaded") == ["2023-11-14"]
    with pytest.raises(UsageError, match="holds no dates"):
        named(["Nike"], period="month")
