"""From saliency maps to boxes: each connected region is a candidate, kept if it stands out from its surroundings."""

import numpy as np
import torch
from scipy import ndimage

from sentibank.saliency.maps import Maps
from sentibank.saliency.spec import Box, DetectorSpec


def find_boxes(maps: Maps, spec: DetectorSpec) -> list[list[Box]]:
    """Each image's boxes, best first. The maps are small, and leave their device in one copy."""
    return [_image_boxes(image, spec) for image in torch.stack(maps, dim=1).cpu().numpy()]


def _image_boxes(maps: np.ndarray, spec: DetectorSpec) -> list[Box]:
    saliency = maps[0]
    labels, count = ndimage.label(saliency > spec.cut)
    if not count:
        return []
    area = np.bincount(labels.ravel())[1:]
    mass, border_likeness, outside_likeness, outside_count = (
        np.bincount(labels.ravel(), weights=values.ravel())[1:] for values in maps
    )
    spans = ndimage.find_objects(labels)
    corners = np.array([(x.start, y.start, x.stop, y.stop) for y, x in spans]) / len(saliency)

    # Every image has a most salient region. An object is also unlike the border and unlike what it touches.
    likeness = (border_likeness / area + outside_likeness / np.maximum(outside_count, 1)) / 2
    contrast = np.clip(1 - likeness, 0, 1)
    contrast[corners[:, 2] - corners[:, 0] > spec.horizon_span] *= spec.horizon_discount
    share = mass / mass.max()
    kept = (contrast >= spec.min_contrast) & (share >= spec.min_mass) & (area >= spec.min_patches)

    boxes = [Box(*row) for row in np.column_stack([corners, contrast * np.sqrt(share)])[kept].tolist()]
    return sorted(boxes, key=lambda box: -box.confidence)[: spec.max_boxes]
