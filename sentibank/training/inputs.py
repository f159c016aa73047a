"""Rows of the lake as tensors on the network's device, made while the step before is still running.

A worker is sent compressed files. On a GPU, nvJPEG decodes them there, so no pixel crosses the object store or the bus.
"""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor

from sentibank.images import preprocess
from sentibank.images.decode import BadImage
from sentibank.lake.schemas import to_matrix
from sentibank.prefetch import prefetched

_BATCHES_AHEAD = 3


def as_tensors(
    batches: Iterable[pa.RecordBatch], size: int | None, device: torch.device
) -> Iterator[tuple[Tensor, Tensor]]:
    """Each batch's inputs and labels: pixels of side `size`, or embeddings if there is none."""
    streams = [torch.cuda.Stream(device) if device.type == "cuda" else None for _ in range(_BATCHES_AHEAD)]

    def convert(rows: pa.RecordBatch, stream: torch.cuda.Stream | None) -> tuple[Tensor, Tensor]:
        with torch.cuda.stream(stream):
            inputs = _pixels(rows, size, device) if size else torch.tensor(to_matrix(rows["embedding"]), device=device)
            labels = torch.tensor(rows["label"].to_numpy(), device=device)
        if stream is not None:
            stream.synchronize()
            for tensor in (inputs, labels):  # Or its memory could be reused while the step still reads it.
                tensor.record_stream(torch.cuda.default_stream(device))
        return inputs, labels

    with ThreadPoolExecutor(_BATCHES_AHEAD, initializer=torch.set_num_threads, initargs=(1,)) as pool:
        yield from prefetched(pool, lambda pair: convert(*pair), zip(batches, cycle(streams)), _BATCHES_AHEAD - 1)


def _pixels(rows: pa.RecordBatch, size: int, device: torch.device) -> Tensor:
    from sentibank.images.gpu import batch_pixels  # A head on embeddings needn't wait for torchvision.

    def on_cpu(chosen: Sequence[int]) -> Iterator[np.ndarray]:
        for row in chosen:
            try:
                yield preprocess.pixels(rows["bytes"][row].as_py(), size)
            except BadImage:  # It passed ingest. One black frame is cheaper than a failed run.
                yield np.zeros((3, size, size), np.uint8)

    return batch_pixels(rows, size, device, on_cpu)
