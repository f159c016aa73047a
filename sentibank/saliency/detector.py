"""The salient-object detector: pixels to patch features, to saliency maps, to boxes. It knows no classes."""

import torch

from sentibank.models.precision import best_dtype
from sentibank.models.weights import fetch
from sentibank.saliency.boxes import find_boxes
from sentibank.saliency.dinov2 import Dinov2
from sentibank.saliency.maps import saliency_maps
from sentibank.saliency.spec import SPEC, Box, DetectorSpec


class Detector:
    def __init__(self, device: torch.device | str, spec: DetectorSpec = SPEC) -> None:
        self.device, self.spec, self.size = torch.device(device), spec, spec.size
        self._network = Dinov2(fetch(spec.model), spec.size, self.device, best_dtype(device))
        self._batch_size = 128 if self.device.type == "cuda" else 4

    @torch.inference_mode()
    def detect(self, pixels: torch.Tensor) -> list[list[Box]]:
        """The boxes of each image, best first; none where nothing stands out.

        `pixels` is uint8 of shape (n, 3, size, size), on any device. It is worked through in batches, so memory does
        not grow with n.
        """
        if pixels.dtype != torch.uint8 or pixels.shape[1:] != (3, self.size, self.size):
            raise ValueError(
                f"Expected uint8 pixels of shape (n, 3, {self.size}, {self.size}), "
                f"not {pixels.dtype} of shape {tuple(pixels.shape)}."
            )
        boxes = []
        for start in range(0, len(pixels), self._batch_size):
            batch = pixels[start : start + self._batch_size].to(self.device)
            patches = self._network.patches(batch, self.spec.attention_layers)
            boxes += find_boxes(saliency_maps(batch, patches, self.spec), self.spec)
        return boxes
