import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil
import pytest

from pipelines.cluster import Cluster
from pipelines.train import place
from sentibank.lake.lake import Lake
from sentibank.lake.writing import writing
from sentibank.models import registry
from sentibank.training.origins import Origin, starting_backbone
from sentibank.training.recipes import RECIPES
from tests.support.lakes import ingest, rows
from tests.support.training import plan_for, train_here, wall_list


def kill_a_worker_after_a_checkpoint(walls, training):
    while not any(walls.glob("checkpoints/*/*/last.safetensors")) and not training():
        time.sleep(0.02)
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            if "RayTrainWorker" in " ".join(process.cmdline()):
                process.kill()
                return


def test_two_workers_of_which_one_is_killed_give_the_losses_of_one(ray_session, cli, walls):
    flags = "--recipe finetune --backbone timm/resnet18.a1_in1k --image-size 32 --steps 12 --batch-size 7"
    ended = []
    with ThreadPoolExecutor(1) as pool:
        pool.submit(kill_a_worker_after_a_checkpoint, walls, lambda: ended)
        try:
            result = cli(
                "train", "--lake", walls, "--name", "two", "--workers", 2, "--checkpoint-every", 3, *flags.split()
            )
        finally:
            ended.append(True)
    assert result.code == 0, result.err
    two = registry.load(Lake(walls), "two").card
    assert len(two["resumed_at"]) == 1
    with writing(walls, "test") as lake:
        backbone = starting_backbone(lake, RECIPES["finetune"], Origin(backbone="timm/resnet18.a1_in1k", image_size=32))
        one = train_here(lake, plan_for(lake, "finetune", backbone, steps=12, batch_size=7, checkpoint_every=3)).card
    assert two["history"] == [pytest.approx(figures, rel=1e-3) for figures in one["history"]]


def test_the_default_recipe_on_s3_embeds_trains_once_and_scores_from_embeddings(ray_session, cli, bucket, tmp_path):
    ingest(lake := f"{bucket}/lake", wall_list(tmp_path, range(6)))
    cli("split", "--lake", lake, "--min-images", 6, "--test-per-anp", 2)
    train = ("train", "--lake", lake, "--name", "walls", "--steps", 10)
    first = cli(*train)
    assert (first.code, "Scoring 18 images" in first.err) == (0, True), first.err
    again = cli(*train)
    assert (again.out, "already has this model" in again.err) == (first.out, True)
    assert "Scoring stored embeddings of 18 images" in cli("score", "--lake", lake, "--model", "walls").err
    scores = Lake(lake).query("SELECT top_anps, emotion FROM scores", "walls").to_pylist()
    assert all(len(row["top_anps"]) == 3 and row["emotion"] for row in scores)
    untrained, trained = cli("evaluate", "--lake", lake, "--json").json["models"]
    assert (untrained["untrained"], trained["name"], trained["overall"]["top_1"]["value"]) == (True, "walls", 1)
    assert "test-secret" not in str(rows(lake, "FROM runs"))


def test_workers_share_out_the_cpus(ray_session):
    with Cluster() as cluster:
        pools = [place(cluster, RECIPES["finetune"], workers) for workers in (None, 2, 3)]
    assert [(pool.now, pool.cpus, pool.threads) for pool in pools] == [(1, 2, 2), (2, 1, 1), (3, 0.66, 1)]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--recipe resnet", "Choose from probe"),
        ("--name default", "built-in"),
        ("--steps 0", "--steps: "),
        ("--steps 5 --epochs 1", "not both"),
        ("--recipe deepsentibank", "give --weights"),
        ("--recipe deepsentibank --weights stored", "is not a CaffeNet"),
        ("--weights net.caffemodel", "--weights doesn't apply"),
        ("--backbone timm/resnet18.a1_in1k", "use --recipe finetune"),
        ("--recipe finetune --backbone timm/resnet19", "timm has no pretrained model"),
    ],
)
def test_a_wrong_call_names_its_fix(flags, message, cli, walls):
    result = cli("train", "--lake", walls, "--name", "mine", *flags.split())
    assert (result.code, message in result.err) == (2, True), result.err
