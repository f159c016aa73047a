"""The saliency stage: boxes and their scores for every scored shard that has none yet."""

from collections.abc import Callable
from functools import partial

from pipelines.cluster import Cluster, Pool
from pipelines.score import place_network, start_embedder
from pipelines.stage import Work, run_stage
from sentibank.lake.lake import LakeWriter
from sentibank.lake.runs import Run
from sentibank.models import registry
from sentibank.models.model import Model
from sentibank.models.weights import fetch
from sentibank.saliency import regions
from sentibank.saliency.spec import DetectorSpec


def find_regions(cluster: Cluster, lake: LakeWriter, model: Model, run: Run, redo: bool = False) -> None:
    spec = regions.pinned_detector(lake, model.id, redo)
    if not (shards := regions.backlog(lake, model.id)):
        return
    if cluster.is_local:
        fetch(spec.model)
    images = lake.count("images", shards)
    pool, compiled = place_network(cluster, model, images)
    make_work = partial(_start_worker, lake, model.id, spec, pool, compiled)
    run.counts.update(run_stage(cluster, pool, lake, make_work, shards, "Finding regions in", images))
    run.counts["searched"] += images


def _start_worker(lake: LakeWriter, model_id: str, spec: DetectorSpec, pool: Pool, compiled: bool) -> Work:
    from sentibank.saliency.detector import Detector

    model = registry.load(lake, model_id)
    embedder = start_embedder(lake, model, pool, compiled)
    detector = Detector(embedder.device, spec)

    def work(shard: str, suspect: bool, advance: Callable[[int], None]) -> dict[str, float]:
        return {"regions": regions.find_regions(lake, model, shard, detector, embedder, advance)}

    return work
