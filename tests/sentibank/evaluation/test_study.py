import numpy as np
import pytest

from sentibank.lake.writing import writing
from sentibank.models import registry
from sentibank.models.head import Head
from sentibank.models.model import Model
from sentibank.ontology.anps import make_anp
from tests.support.lakes import rows, write_list
from tests.support.training import COLOURS, STORED, plan_for, train_here


@pytest.fixture
def evaluate(cli, walls):
    """With a model that is always right, and one that has never heard of red and swaps blue for green."""
    with writing(walls, "test") as lake:
        for name, anps in (("right", COLOURS), ("muddled", ["green_wall", "blue_wall", "old_car"])):
            head = Head.from_linear(list(map(make_anp, anps)), np.eye(3, 8), np.zeros(3))
            registry.save(lake, Model(name, STORED, head))
    return lambda *flags: cli("evaluate", "--lake", walls, "--model", "right", "--model", "muddled", *flags)


def test_models_stand_side_by_side(evaluate, tmp_path):
    found = evaluate("--json", "--detectable", 2, "--report", tmp_path / "page.html").json
    right, muddled = found["models"]
    assert found["test"] == {"anps": 3, "images": 12, "labels": 12}
    assert right["overall"]["top_1"]["value"] == right["retrieval"]["by_noun"]["wall"]["mean_ap"]["value"] == 1
    assert [estimate["value"] for estimate in muddled["overall"].values()] == pytest.approx([0, 2 / 3, 2 / 3])
    assert (muddled["detectable"]["top_10"]["value"], muddled["ranked_top_10"]) == (1, [1, 1])
    assert (muddled["lacking_anps"], muddled["retrieval"]["per_anp"]["red_wall"]) == (1, 0)
    assert all(example["top_anps"][:1] == example["labels"] for example in right["examples"])
    page = (tmp_path / "page.html").read_text()
    assert (page.count("data:image/webp"), page.count("data:image/png")) == (12, 2)
    assert "100.0% (75.8% to 100.0%)" in evaluate().out


@pytest.mark.parametrize(("heading", "column"), [("Image ID", "image_id"), ("url", "source")])
def test_judgements_decide_retrieval(heading, column, evaluate, walls, tmp_path):
    red, blue = (rows(walls, f"SELECT {column} FROM photos WHERE labels = ['{c}_wall']")[0][0] for c in ("red", "blue"))
    file = write_list(tmp_path / "judged.csv", [f"{red};Red Wall;no", f"{blue};red_wall;1"], f"{heading};ANP;Relevant")
    assert evaluate("--json", "--judgements", file).json["models"][0]["retrieval"]["per_anp"] == {"red_wall": 0.5}


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["{},red_wall,maybe"], "'maybe' is not a judgement"),
        (["{},red_wall,1", "{},red_wall,0"], "Row 2"),
        (["missing.jpg,red_wall,1"], "ingest it first"),
        (["{},red_wall,0"], "no image relevant"),
    ],
)
def test_a_wrong_judgement_is_named(lines, message, evaluate, walls, tmp_path):
    source = rows(walls, "SELECT source FROM photos")[0][0]
    file = write_list(tmp_path / "judged.csv", [line.format(source) for line in lines], "file,anp,relevant")
    result = evaluate("--judgements", file)
    assert (result.code, message in result.err) == (2, True)


def test_no_model_is_judged_on_images_that_it_learnt_from(cli, walls, tmp_path):
    with writing(walls, "test") as lake:
        train_here(lake, plan_for(lake, "svm", steps=5))
    tested = "SELECT image_id FROM splits WHERE split = 'test'"
    before, learnt = set(rows(walls, tested)), rows(walls, "SELECT image_id, anp FROM splits WHERE split = 'train'")
    assert cli("split", "--lake", walls, "--min-images", 10, "--test-per-anp", 7, "--seed", 1, "--fresh").code == 0
    after, evaluate = set(rows(walls, tested)), ("evaluate", "--lake", walls, "--model", "mine", "--json")
    assert before - after and after - before
    assert cli(*evaluate).json["test"]["images"] == len(before & after)
    judged = write_list(tmp_path / "j.csv", (f"{image},{anp},1" for image, anp in learnt), "image_id,anp,relevant")
    result = cli(*evaluate, "--judgements", judged)
    assert (result.code, f"{len(learnt)} judged images are left out" in result.err) == (2, True)
