import math

import numpy as np
import pyarrow as pa
import pytest
from pytest import approx

from sentibank.errors import UsageError
from sentibank.saliency import study
from sentibank.saliency.study import StudySettings

COLUMNS = ("sar", "n_boxes", "box_area", "p_open", "p_natural", "p_indoor", "p_face", "emotion")
QUICK = StudySettings(resamples=50)
TABLES = [study.attribute_shares, study.agreement, study.discrimination, study.combinations]


def table(rows):
    types = dict.fromkeys(COLUMNS, pa.float32()) | {"n_boxes": pa.int32(), "emotion": pa.string()}
    return pa.Table.from_pylist([dict(zip(COLUMNS, row, strict=True)) for row in rows], pa.schema(types))


def alike(count, sar, p_face, area=0.3):
    return [(sar, 1, area, 0.1, 0.1, 0.1, p_face, "awe")] * count


def one(result, **wanted):
    (row,) = [row for row in result.to_pylist() if wanted.items() <= row.items()]
    return row


# Eight images have a box. At 0.08 the first four agree; at 0.2 all eight do. None is indoors.
IMAGES = table(
    [
        (0.00, 1, 0.8, 0.1, 0.1, 0.1, 0.9, "awe"),
        (0.02, 2, 0.8, 0.1, 0.1, 0.1, 0.9, "awe"),
        (0.05, 1, 0.8, 0.1, 0.9, 0.1, 0.1, "fear"),
        (0.08, 3, 0.2, 0.9, 0.9, 0.1, 0.1, "fear"),
        (0.10, 1, 0.8, 0.1, 0.1, 0.1, 0.9, "awe"),
        (0.12, 1, 0.2, 0.9, 0.9, 0.1, 0.1, "awe"),
        (0.16, 2, 0.2, 0.9, 0.9, 0.1, 0.1, "fear"),
        (0.20, 1, 0.2, 0.9, 0.9, 0.1, 0.1, "fear"),
        (None, 0, None, 0.9, 0.9, 0.1, 0.1, "awe"),
        (None, 0, None, 0.9, 0.9, 0.1, 0.9, None),
    ]
)


@pytest.fixture(scope="module")
def ratios():
    return study.discrimination(IMAGES, settings=QUICK)


def test_objects_are_counted_and_averaged():
    assert study.object_counts(IMAGES).to_pylist() == [
        {"images": 10, "boxed_images": 8, "objects": 12, "objects_per_image": 1.2, "objects_per_boxed_image": 1.5}
    ]


def test_attribute_shares_cover_all_images_and_each_partition():
    shares = study.attribute_shares(IMAGES, settings=QUICK)
    faces = {row["partition"]: row["share"] for row in shares.to_pylist() if row["attribute"] == "face"}
    assert faces == approx({"all": 4 / 10, "boxed": 3 / 8, "agree": 3 / 6, "disagree": 0 / 2})


def test_a_sar_equal_to_the_threshold_agrees_and_images_without_a_box_are_left_out():
    rows = study.agreement(IMAGES, settings=QUICK).to_pylist()
    agreeing = {row["threshold"]: row["share"] for row in rows if row["partition"] == "agree"}
    assert agreeing == {0.08: 4 / 8, 0.1: 5 / 8, 0.15: 6 / 8, 0.18: 7 / 8, 0.2: 8 / 8}
    assert [row["images"] for row in rows if row["partition"] == "disagree"] == [4, 3, 2, 1, 0]


@pytest.mark.parametrize(
    ("threshold", "partition", "attribute", "images", "out_of", "dr"),
    [
        (0.08, "agree", "face", 2, 3, 1 / 3),  # (2/3 - 1/2) / (1/2)
        (0.08, "disagree", "face", 1, 3, -1 / 3),
        (0.08, "agree", "no face", 2, 5, -0.2),
        (0.08, "agree", "open", 1, 4, -0.5),
        (0.08, "agree", "outdoor", 4, 8, 0),
        (0.1, "agree", "man-made", 3, 3, 0.6),  # (1 - 5/8) / (5/8)
        (0.1, "disagree", "man-made", 0, 3, -1),
        (0.15, "disagree", "natural", 2, 5, 0.6),  # (2/5 - 1/4) / (1/4)
    ],
)
def test_dr_equals_the_value_worked_out_on_paper(ratios, threshold, partition, attribute, images, out_of, dr):
    row = one(ratios, threshold=threshold, partition=partition, attribute=attribute)
    assert (row["images"], row["out_of"], row["dr"]) == (images, out_of, approx(dr))


def test_an_empty_partition_has_no_dr(ratios):
    row = one(ratios, threshold=0.2, partition="disagree", attribute="face")
    assert (row["share"], row["dr"], row["dr_low"], row["dr_within_area"]) == (0, None, None, None)
    assert one(ratios, threshold=0.2, partition="agree", attribute="face")["dr"] == 0


def test_an_attribute_that_never_occurs_has_no_dr(ratios):
    row = one(ratios, threshold=0.08, partition="agree", attribute="indoor")
    assert (row["out_of"], row["share"], row["dr"], row["dr_high"], row["too_small"]) == (0, None, None, None, True)


def test_dr_within_area_expects_the_rate_of_equally_large_boxes(ratios):
    # 3/4 of the large boxes agree and 1/4 of the small. Faces: three large. No face: one large and four small.
    agree = {"threshold": 0.08, "partition": "agree"}
    assert one(ratios, **agree, attribute="face")["dr_within_area"] == approx(2 / (9 / 4) - 1)
    assert one(ratios, **agree, attribute="no face")["dr_within_area"] == approx(2 / (3 / 4 + 1) - 1)


def test_an_effect_of_box_area_alone_vanishes_under_the_control():
    large = alike(90, 0.0, 0.9, area=0.9) + alike(10, 0.0, 0.1, area=0.9)
    small = alike(10, 0.5, 0.9, area=0.05) + alike(90, 0.5, 0.1, area=0.05)
    row = one(study.discrimination(table(large + small)), threshold=0.08, partition="agree", attribute="face")
    assert (row["dr"], row["dr_within_area"]) == approx((0.8, 0))


def test_the_sixteen_combinations_divide_the_boxed_images():
    rows = [r for r in study.combinations(IMAGES, settings=QUICK).to_pylist() if r["threshold"] == 0.08][:16]
    assert len({(row["open"], row["natural"], row["indoor"], row["face"]) for row in rows}) == 16
    assert {row["attribute"]: (row["out_of"], row["dr"]) for row in rows if row["dr"] is not None} == {
        "open, natural, outdoor, no face": (4, approx(-0.5)),
        "closed, natural, outdoor, no face": (1, approx(1)),
        "closed, man-made, outdoor, face": (3, approx(1 / 3)),
    }


def test_an_unknown_attribute_is_on_neither_side():
    result = study.discrimination(table(alike(2, 0.0, 0.9) + alike(2, 0.5, None)), settings=QUICK)
    assert one(result, threshold=0.1, partition="agree", attribute="face")["dr"] == 1
    assert one(result, threshold=0.1, partition="agree", attribute="no face")["out_of"] == 0


@pytest.mark.parametrize(
    ("faces", "agreeing", "too_small"), [(29, 50, True), (30, 50, False), (40, 10, True), (40, 90, True)]
)
def test_a_cell_is_too_small_with_few_images_or_few_expected_on_either_side(faces, agreeing, too_small):
    rows = [alike(1, 0.0 if n < agreeing else 0.5, 0.9 if n < faces else 0.1)[0] for n in range(100)]
    result = study.discrimination(table(rows), settings=QUICK)
    assert one(result, threshold=0.08, partition="agree", attribute="face")["too_small"] is too_small


def test_intervals_match_a_bootstrap_of_the_rows_themselves():
    images = table(alike(90, 0.0, 0.9) + alike(30, 0.5, 0.9) + alike(130, 0.0, 0.1) + alike(150, 0.5, 0.1))
    picks = np.random.default_rng(1).integers(400, size=(4000, 400))
    agree, face = images["sar"].to_numpy()[picks] == 0, images["p_face"].to_numpy()[picks] > 0.5
    expected = np.quantile((agree & face).sum(1) / face.sum(1) / agree.mean(1) - 1, [0.025, 0.975])
    row = one(study.discrimination(images), threshold=0.08, partition="agree", attribute="face")
    assert [row["dr_low"], row["dr_high"]] == approx(expected, abs=0.015)


def test_intervals_depend_on_the_seed_and_not_on_the_order_of_rows(ratios):
    assert study.discrimination(IMAGES[::-1], settings=QUICK) == ratios
    assert study.discrimination(IMAGES, settings=StudySettings(resamples=50, seed=1)) != ratios


def test_each_group_is_a_study_of_its_own():
    result = study.discrimination(IMAGES, "emotion", QUICK)
    assert result["group"].unique().to_pylist() == ["awe", "fear", None]
    assert one(result, group="awe", threshold=0.08, partition="agree", attribute="face")["dr"] == approx(1 / 3)
    assert one(result, group="fear", threshold=0.08, partition="agree", attribute="closed")["dr"] == approx(1)


@pytest.mark.parametrize(
    ("values", "groups"),
    [
        (pa.array([10, 9] * 5), ["9", "10"]),
        (pa.array([True, False] * 5), ["false", "true"]),
        (pa.array(["b", "a"] * 5).dictionary_encode(), ["a", "b"]),
        (pa.array([0.5, math.nan] * 5), ["0.5", "nan"]),
        (pa.nulls(10), [None]),
    ],
)
def test_any_plain_column_makes_groups(values, groups):
    result = study.object_counts(IMAGES.append_column("own", values), "own")
    assert result["group"].to_pylist() == groups
    assert sum(result["images"].to_pylist()) == 10


@pytest.mark.parametrize(("by", "message"), [("absent", "no column"), ("tags", "several"), ("id", "300 different")])
def test_a_column_that_makes_no_groups_is_refused(by, message):
    images = table(alike(300, 0.0, 0.9)).append_column("id", [range(300)]).append_column("tags", [[["a"]] * 300])
    with pytest.raises(UsageError, match=message):
        study.agreement(images, by)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("compute", TABLES)
@pytest.mark.parametrize("by", [None, "emotion"])
@pytest.mark.parametrize("images", [IMAGES[:0], IMAGES[:1], IMAGES[8:]], ids=["no image", "one image", "no box"])
def test_degenerate_input_gives_nulls_and_the_usual_columns(compute, by, images):
    result = compute(images, by, QUICK)
    assert result.schema == compute(IMAGES, by, StudySettings(resamples=1)).schema
    assert all(row["too_small"] for row in result.to_pylist())
    assert all(math.isfinite(v) for row in result.to_pylist() for v in row.values() if isinstance(v, float))


def test_no_images_have_no_mean():
    assert one(study.object_counts(IMAGES[:0]), images=0)["objects_per_image"] is None
