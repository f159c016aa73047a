from itertools import islice

import numpy as np
import pytest
import torch
from sklearn.svm import LinearSVC

from sentibank.evaluation.study import evaluate
from sentibank.lake.schemas import to_matrix
from sentibank.lake.writing import writing
from sentibank.models import registry
from sentibank.models.text_head import text_head
from sentibank.training.checkpoints import Checkpoints
from sentibank.training.loop import Diverged, Trainer
from sentibank.training.losses import LOGITS_PER_MARGIN
from sentibank.training.network import Classifier
from sentibank.training.origins import Origin, starting_backbone
from sentibank.training.plan import Start, trained_before
from sentibank.training.recipes import RECIPES
from tests.support.caffe import caffemodel, caffenet_layers
from tests.support.training import plan_for, train_here

CPU = torch.device("cpu")


@pytest.fixture
def lake(walls):
    with writing(walls, "test") as writer:
        yield writer


def top_1(lake, model):
    return evaluate(lake, [model])["models"][0]["overall"]["top_1"]["value"]


def test_the_papers_settings():
    paper, scratch = RECIPES["deepsentibank"], RECIPES["deepsentibank-scratch"]
    assert (paper.batch_size, paper.weight_decay, paper.total_steps(826_806)) == (256, 0.0005, 250_000)
    rates = [paper.rate_at(step, 250_000) for step in (0, 99_999, 100_000, 199_999, 200_000, 249_999)]
    assert rates == pytest.approx([1e-3, 1e-3, 1e-4, 1e-4, 1e-5, 1e-5])
    assert scratch.rate_at(0, 250_000) == 0.01


def test_the_svm_is_scikit_learns(lake):
    plan = plan_for(lake, "svm", steps=300, batch_size=24, checkpoint_every=300)
    rows = plan.train.read(lake)
    embeddings, weight = to_matrix(rows["embedding"]), train_here(lake, plan).head.tensors["anp.weight"]
    peer = LinearSVC(C=1, intercept_scaling=100, tol=1e-9).fit(
        (embeddings - plan.start.centre) / plan.start.spread, rows["label"]
    )
    np.testing.assert_allclose(weight * plan.start.spread / LOGITS_PER_MARGIN, peer.coef_, atol=0.01)


def test_a_head_starts_as_its_text_head():
    weight, embeddings = np.random.default_rng(0).normal(size=(2, 5, 8)).astype(np.float32)
    classifier = Classifier(8, 5, Start(weight, embeddings.mean(axis=0), 0.3), gain=1)
    np.testing.assert_allclose(classifier(torch.tensor(embeddings)).detach(), embeddings @ weight.T, atol=1e-5)


def test_a_probe_learns_without_images_and_leaves_only_its_model(lake, walls):
    for file in (walls / "images").iterdir():
        file.unlink()
    plan = plan_for(lake, "probe", steps=40, batch_size=8)
    model = train_here(lake, plan)
    assert top_1(lake, model) == 1
    assert model.card["best"] == min(model.card["history"], key=lambda figures: figures["validation_loss"])
    assert not list(lake.store.walk("checkpoints"))
    assert trained_before(lake, plan).id == model.id
    assert trained_before(lake, plan_for(lake, "probe", steps=41, batch_size=8)) is None


@pytest.mark.parametrize("recipe", ["probe", "deepsentibank"])
def test_a_stopped_run_ends_exactly_as_an_unbroken_one(recipe, lake, tmp_path):
    (weights := tmp_path / "net.caffemodel").write_bytes(caffemodel(caffenet_layers(10, width=64)))
    origin = Origin(backbone="stored") if recipe == "probe" else Origin(weights=str(weights))
    backbone = starting_backbone(lake, RECIPES[recipe], origin)
    plan = plan_for(lake, recipe, backbone, steps=12, batch_size=6, checkpoint_every=4)
    unbroken = train_here(lake, plan)
    assert unbroken.card["history"][-1]["train_loss"] < 0.9 * unbroken.card["history"][0]["train_loss"]

    Trainer(lake, plan, CPU).run(lambda feed, *rest: islice(feed.batches(*rest), 6))
    other = plan_for(lake, recipe, backbone, steps=12, batch_size=6, checkpoint_every=4, seed=1)
    assert Checkpoints(lake, other.name, other.fingerprint).has_rivals()
    assert Trainer(lake, other, CPU).step == 0
    resumed = train_here(lake, plan)
    assert (resumed.card["resumed_at"], resumed.card["history"]) == ([4], unbroken.card["history"])
    assert resumed.id == unbroken.id


def test_a_timm_backbone_learns_in_mixed_precision(lake):
    backbone = starting_backbone(lake, RECIPES["finetune"], Origin(backbone="timm/resnet18.a1_in1k", image_size=32))
    model = train_here(
        lake, plan_for(lake, "finetune", backbone, steps=10, batch_size=6, checkpoint_every=10), torch.bfloat16
    )
    assert model.backbone.own_weights
    assert top_1(lake, registry.load(lake, "mine")) > 0.7


def test_finetuning_siglip_starts_from_the_text_head_and_moves_the_whole_network(lake):
    plan = plan_for(lake, "finetune", registry.BUILT_IN["default"], steps=1, batch_size=1)
    np.testing.assert_array_equal(plan.start.weight, text_head(plan.anps).tensors["anp.weight"])
    trainer = Trainer(lake, plan, CPU)
    before = trainer.network.backbone.positions.detach().clone()
    trainer.learn(torch.full((1, 3, 224, 224), 99, dtype=torch.uint8), torch.tensor([0]))
    assert 0 < (trainer.network.backbone.positions - before).abs().max() < 1e-4


def test_a_loss_that_explodes_stops_the_run(lake):
    with pytest.raises(Diverged, match="Lower --rate"):
        train_here(lake, plan_for(lake, "svm", steps=4, rate=1e30))


def test_float16_scales_its_loss_and_resumes_the_scale(lake):
    plan = plan_for(lake, "probe", steps=4, checkpoint_every=2)
    first = Trainer(lake, plan, CPU, torch.float16)
    first.run(lambda feed, *rest: islice(feed.batches(*rest), 2))
    assert Trainer(lake, plan, CPU, torch.float16).scaler.state_dict() == first.scaler.state_dict() != {}
