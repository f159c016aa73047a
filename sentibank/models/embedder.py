"""Runs a backbone as fast as its device allows. Several threads may share one `Embedder`."""

import operator
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import numpy as np
import pyarrow as pa
import torch

from sentibank.errors import SentibankError, UsageError
from sentibank.images import preprocess
from sentibank.images.decode import BadImage
from sentibank.images.quarantine import Quarantine
from sentibank.lake.lake import Lake
from sentibank.models import registry
from sentibank.models.backbones import build
from sentibank.models.backbones.base import Backbone
from sentibank.models.model import Model

GPU_BATCH = 128


def choose_device(name: str | None = None) -> torch.device:
    """By default a GPU, if there is one."""
    try:
        device = torch.device(name or ("cuda" if torch.cuda.is_available() else "cpu"))
    except RuntimeError:
        raise UsageError(f"{name!r} is not a device. Name cpu, cuda or cuda:<number>.") from None
    if device.type == "cuda" and not torch.cuda.is_available():
        raise SentibankError("torch can't use a GPU here. Install a CUDA build of it, or use none (--gpus 0).")
    return device


def load_embedder(
    lake: Lake | None, model: Model, device: str | None = None, threads: int | None = None, compiled: bool = False
) -> "Embedder":
    """`lake` holds the weights of a trained or imported backbone."""
    chosen = choose_device(device)
    backbone = build(model.backbone, registry.own_weights(lake, model.backbone))
    return Embedder(backbone, chosen, threads or torch.get_num_threads(), compiled)


class Embedder:
    """On a CPU, each of `threads` takes one image at a time through the whole network: no core waits for another, and
    an image's numbers don't depend on its neighbours. On a GPU, the threads only decode what nvJPEG can't.
    """

    def __init__(self, backbone: Backbone, device: torch.device, threads: int, compiled: bool = False) -> None:
        self.size, self.width, self.device = backbone.size, backbone.width, device
        self.pool = ThreadPoolExecutor(threads, initializer=torch.set_num_threads, initargs=(1,))
        self._batched = device.type == "cuda"
        network = backbone.for_inference(device)
        self._network = torch.compile(network, dynamic=False) if compiled else network
        self._padded = compiled
        self._launching = threading.Lock() if self._batched else nullcontext()
        self._quarantine = Quarantine()
        self._local = threading.local()

    def embed_pixels(self, pixels: np.ndarray) -> np.ndarray:
        """Embeddings of (n, 3, size, size) uint8 pixels."""
        if self._batched and len(pixels):
            return self._forward(torch.from_numpy(pixels).to(self.device))
        return self._stack(self.pool.map(self._embed_one, pixels))

    def embed_stored(
        self, images: pa.RecordBatch, suspect: bool = False, advance: Callable[[int], None] = lambda count: None
    ) -> tuple[np.ndarray, dict[int, str]]:
        """Embeddings of rows of `images`, and why any row has none that means anything.

        `suspect` says that a worker has died on these rows; they are then decoded in a child process.
        """
        failures: dict[int, str] = {}
        call: Callable[..., np.ndarray] = self._quarantine.call if suspect else operator.call

        def decode(row: int) -> np.ndarray:
            try:
                return call(preprocess.pixels, images["bytes"][row].as_py(), self.size)
            except BadImage as error:
                failures[row] = error.reason
                return np.zeros((3, self.size, self.size), np.uint8)

        def decode_rows(rows: Sequence[int]) -> Iterator[np.ndarray]:
            return self.pool.map(decode, rows)

        def embed(row: int) -> np.ndarray:
            embedding = self._embed_one(decode(row))
            advance(1)
            return embedding

        if not self._batched:
            return self._stack(self.pool.map(embed, range(len(images)))), failures
        if suspect:
            embeddings = self.embed_pixels(np.stack(list(decode_rows(range(len(images))))))
        else:
            from sentibank.images.gpu import batch_pixels

            with torch.cuda.stream(self._stream()):
                embeddings = self._forward(batch_pixels(images, self.size, self.device, decode_rows))
        advance(len(images))
        return embeddings, failures

    def _stream(self) -> torch.cuda.Stream | None:
        """A stream for each calling thread, so that one shard decodes while another is in the network."""
        if self.device.type == "cuda" and not hasattr(self._local, "stream"):
            self._local.stream = torch.cuda.Stream(self.device)
        return getattr(self._local, "stream", None)

    def _embed_one(self, pixels: np.ndarray) -> np.ndarray:
        return self._forward(torch.from_numpy(np.array(pixels, order="C"))[None])

    @torch.inference_mode()
    def _forward(self, pixels: torch.Tensor) -> np.ndarray:
        count = len(pixels)
        if self._padded and (missing := -count % GPU_BATCH):  # One shape, so one compilation.
            pixels = torch.cat([pixels, pixels.new_zeros(missing, *pixels.shape[1:])])
        with self._launching:
            embeddings = torch.cat([self._network(part) for part in pixels.split(GPU_BATCH)])
        return embeddings[:count].cpu().numpy()

    def _stack(self, parts: Iterator[np.ndarray]) -> np.ndarray:
        return np.concatenate([np.empty((0, self.width), np.float32), *parts])
