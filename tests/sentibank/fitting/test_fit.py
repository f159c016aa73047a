import shutil

import numpy as np
import pytest
from sklearn import metrics
from threadpoolctl import threadpool_limits

from sentibank.fitting import figures, learn
from tests.support.lakes import rows
from tests.support.pictures import encoded, picture
from tests.support.planted import planted_lake, posts, write_rows

POSTS = posts(90)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fit")
    planted_lake(folder / "lake", folder, [*POSTS, POSTS[0] | {"file": "missing.jpg"}])
    shutil.rmtree(folder / "lake" / "images")  # No test here may need a pixel.
    return folder


@pytest.fixture
def fit(cli, folder):
    return lambda *arguments: cli("fit", "--lake", folder / "lake", *arguments)


def test_two_classes_are_learnt_and_shown_beside_the_baselines(fit):
    card = fit("--target", "MOOD", "--json").json
    low, high = card["intervals"]["accuracy"]
    assert 0.85 < low <= card["accuracy"] <= high <= 1
    assert card["auc"] > 0.97 and card["calibration_error"] < 0.1
    assert list(card["classes"]) == ["negative", "positive"]
    assert (card["rows"], card["left_out"]) == (90, {"not scored": 1})
    assert card["baselines"]["majority"]["accuracy"] < 0.6 < card["baselines"]["untrained"]["accuracy"]


def test_a_coin_toss_is_not_learnt(fit):
    card = fit("--target", "coin", "--json").json
    assert card["accuracy"] < 0.65 and card["auc"] < 0.65


def test_the_anp_form_names_the_pairs_that_push_each_way(fit):
    pairs = fit("--target", "pet", "--features", "anp", "--json").json["pairs"]
    assert {side: found[0]["anp"] for side, found in pairs.items()} == {
        "cat": "sad_cat",
        "dog": "happy_dog",
        "fish": "calm_lake",
    }
    shown = fit("--target", "valence", "--features", "anp").out
    assert "rank correlation" in shown and "Not saved" in shown
    assert [line.split()[1].strip(",") for line in shown.splitlines() if line.startswith(("lower", "higher"))] == [
        "sad_cat",
        "happy_dog",
    ]


def test_a_number_is_learnt_and_a_long_tail_on_a_log_scale(fit):
    card = fit("--target", "valence", "--json").json
    assert card["correlation"] > 0.99 and not card["log_scale"]
    assert card["mean_absolute_error"] < card["baselines"]["mean"]["mean_absolute_error"] / 10
    assert "--decimal" in fit("--target", "likes").err
    card = fit("--target", "likes", "--decimal", ".", "--json").json
    assert card["log_scale"] and card["correlation"] > 0.98


def test_given_folds_are_used_and_rows_with_none_are_left_out(fit):
    card = fit("--target", "mood", "--folds-column", "fold", "--json").json
    assert (card["folds"], card["rows"], card["left_out"]) == (3, 81, {"empty in --folds-column": 10})


def test_where_and_max_rows_narrow_the_rows(fit):
    card = fit("--target", "mood", "--where", "row <= 50", "--max-rows", 30, "--json").json
    assert (card["rows"], card["left_out"]) == (30, {"over --max-rows": 20})


def test_a_labels_file_is_joined_by_source_however_it_was_typed(fit, folder):
    spellings = {"positive": ["Yes", "Yes", " yes "], "negative": ["No", "No", "NO"]}
    labels = [{"File": row["file"], "Liked ": spellings[row["mood"]][n % 3]} for n, row in enumerate(POSTS)][::-1]
    for row, text in zip(labels, ["", "NA", "yse"], strict=False):
        row["Liked "] = text
    path = write_rows(folder / "labels.csv", [*labels, {"File": "elsewhere.jpg", "Liked ": "Yes"}])
    result = fit("--target", "liked", "--labels", path, "--json")
    assert list(result.json["classes"]) == ["No", "Yes"] and result.json["accuracy"] > 0.9
    reasons = ["empty target", "target NA", "the only image of its class", "not in the lake"]
    assert result.json["left_out"] == dict.fromkeys(reasons, 1)
    assert "'yse'" in result.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--target", "nothing"], "They have: file, mood"),
        (["--target", "file"], "90 different values"),
        (["--target", "mood", "--kind", "number"], "Leave out --kind"),
        (["--target", "mood", "--features", "pixels"], "--features"),
        (["--target", "mood", "--where", "mood = 'positive'"], "1 different values"),
        (["--target", "valence", "--where", "row < 4"], "label 6 or more"),
        (["--target", "mood", "--where", "false"], "no row was selected"),
        (["--target", "mood", "--where", "nope > 1"], "nope"),
        (["--target", "mood", "--folds-column", "file"], "90 folds"),
        (["--target", "mood", "--name", "../x"], "can't be a name"),
    ],
)
def test_a_wrong_call_is_one_line_with_its_fix(fit, arguments, message):
    result = fit(*arguments)
    assert result.code == 2 and message in result.err and result.err.count("\n") == 1


def test_near_duplicates_never_straddle_folds_unless_the_user_gave_them(cli, tmp_path):
    listed = []
    for row in POSTS[:15]:
        near = row["file"].replace("jpg", "png")
        (tmp_path / near).write_bytes(encoded(picture(int(near[:-4])), "PNG"))
        listed += [row | {"fold": "1"}, row | {"fold": "1"}, row | {"file": near, "fold": "2"}]
    lake = planted_lake(tmp_path / "lake", tmp_path, listed)
    assert rows(lake, "SELECT count(*), count(DISTINCT group_id) FROM groups") == [(30, 15)]
    card = cli("fit", "--lake", lake, "--target", "coin", "--json").json
    assert (card["rows"], card["groups"], card["groups_across_folds"]) == (45, 15, 0)
    assert (
        cli("fit", "--lake", lake, "--target", "coin", "--folds-column", "fold", "--json").json["groups_across_folds"]
        == 15
    )


@threadpool_limits.wrap(limits=1)
def test_nothing_about_a_fold_s_own_labels_reaches_its_predictions():
    random = np.random.default_rng(0)
    features, groups, folds = random.normal(size=(60, 5)), np.arange(60), np.arange(60) % 2
    targets = (features[:, 0] > 0).astype(int)
    first = learn.cross_validate(features, targets, 2, groups, folds, 0)
    second = learn.cross_validate(features, np.where(folds == 0, 1 - targets, targets), 2, groups, folds, 0)
    np.testing.assert_array_equal(first[folds == 0], second[folds == 0])
    assert not np.allclose(first[folds == 1], second[folds == 1])


def test_weighted_measures_agree_with_scikit_learn():
    random = np.random.default_rng(1)
    truth, weights = random.integers(3, size=200), random.integers(3, size=200).astype(float)
    probabilities = random.integers(1, 5, size=(200, 3)) + 2 * np.eye(3)[truth]
    probabilities /= probabilities.sum(axis=1, keepdims=True)
    found = {name: measure(weights) for name, measure in figures.of_classes(truth, probabilities).items()}
    guesses, weighted = probabilities.argmax(axis=1), {"sample_weight": weights}
    assert found["accuracy"] == pytest.approx(metrics.accuracy_score(truth, guesses, **weighted))
    assert found["balanced_accuracy"] == pytest.approx(metrics.balanced_accuracy_score(truth, guesses, **weighted))
    assert found["auc"] == pytest.approx(metrics.roc_auc_score(truth, probabilities, multi_class="ovr", **weighted))
    sure = figures.of_classes(np.array([0, 0, 0, 1]), np.array([[0.95, 0.05]] * 4))
    assert sure["calibration_error"](np.ones(4)) == pytest.approx(0.2)
