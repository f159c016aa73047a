from collections import Counter, defaultdict

from hypothesis import given
from hypothesis import strategies as st

from sentibank.lake.lake import Lake
from sentibank.training.sides import Label, SplitSettings, assign
from tests.support.lakes import ingest, rows
from tests.support.training import wall_list

SETTINGS = SplitSettings(min_images=5, test_per_anp=2)
PHOTOS = st.lists(
    st.tuples(
        st.sets(st.sampled_from(["happy_dog", "sad_cat", "old_car"]), min_size=1),
        st.integers(0, 40),
        st.sets(st.sampled_from("aAbcdefghijk"), max_size=2),
    ),
    min_size=15,
    max_size=60,
)


def labels_of(photos):
    return [
        Label(f"i{number}", anp, f"g{group}", tuple(sorted(owners)))
        for number, (anps, group, owners) in enumerate(photos)
        for anp in sorted(anps)
    ]


@given(PHOTOS)
def test_nothing_is_on_two_sides_and_every_label_is_accounted_for(photos):
    labels = labels_of(photos)
    sides, dropped, _ = assign(labels, SETTINGS, {}, ())
    seen = defaultdict(set)
    for label, side in sides.items():
        for key in (label.group, *((label.anp, owner.lower()) for owner in label.owners)):
            seen[key].add(side)
    assert all(len(found) == 1 for found in seen.values())
    counts = Counter((label.anp, side) for label, side in sides.items())
    assert all(counts[anp, "test"] == 2 and counts[anp, "train"] for anp, _ in counts)
    assert len(sides) + dropped.total() == len(labels)
    assert assign(labels[::-1], SETTINGS, {}, ()).sides == sides


@given(PHOTOS, st.integers(0, 9))
def test_a_tested_group_is_never_learnt_from_as_the_lake_grows(photos, seed):
    before = assign(labels_of(photos[: len(photos) // 2]), SETTINGS, {}, ()).sides
    tested = {label.group for label, side in before.items() if side == "test"}
    earlier = {label[:2]: side for label, side in before.items()}
    after = assign(labels_of(photos), SETTINGS.model_copy(update={"seed": seed}), earlier, tested).sides
    assert all(side == "test" for label, side in after.items() if label.group in tested)


def test_a_prolific_publisher_stays_in_train_and_the_seed_decides_the_rest():
    labels = [Label(f"i{n}", "happy_dog", f"g{n}", ("big" if n < 50 else f"small{n}",)) for n in range(70)]
    results = [assign(labels, SETTINGS.model_copy(update={"seed": seed}), {}, ()).sides for seed in (0, 1)]
    assert results[0] != results[1]
    assert all(sides[label] == "train" for sides in results for label in labels[:50])


def test_an_anp_of_one_publisher_and_a_label_that_is_no_pair_are_dropped():
    labels = [Label(f"i{n}", anp, f"g{n}", ("ann",)) for n in range(9) for anp in ("happy_dog", "joy")]
    sides, _, dropped = assign(labels, SETTINGS, {}, ())
    assert (sides, len(dropped), dropped.total()) == ({}, 2, 2)


def test_test_images_are_remembered_while_their_anp_is_out_and_forgotten_on_request(cli, location, tmp_path):
    def split(min_images, *flags):
        report = cli(
            "split", "--lake", location, "--min-images", min_images, "--test-per-anp", 3, "--json", *flags
        ).json
        return report, set(rows(location, "SELECT image_id, anp FROM splits WHERE split = 'test'"))

    listed = wall_list(tmp_path / "a", range(8))
    ingest(location, listed)
    report, first = split(8)
    assert (report["images"], report["without_owner"]) == ({"train": 9, "validation": 6, "test": 9}, 0)
    more = wall_list(tmp_path / "b", range(8, 12))
    more.write_text("\n".join(line for line in more.read_text().splitlines() if "red" not in line))
    ingest(location, more)
    report, second = split(10, "--seed", 1)
    assert report["dropped_anps"] == {"the ANP has fewer than 10 images": 1}
    assert second == {row for row in first if row[1] != "red_wall"}
    assert split(8, "--seed", 2)[1] == first

    gone = next(image_id for image_id, anp in first if anp == "red_wall")
    assert cli("forget", gone, "--lake", location).code == 0
    assert not any(
        gone in table["image_id"].to_pylist()
        for name in ("splits", "retired")
        for _, table in Lake(location).scan(name)
    )


def test_settings_that_leave_nothing_keep_the_old_split(cli, walls):
    before = rows(walls, "FROM splits")
    result = cli("split", "--lake", walls)
    assert (result.code, rows(walls, "FROM splits")) == (2, before)
    assert "has 14 images. Lower --min-images" in result.err
