"""What the salient-object detector is and what it returns. Importing this does not load torch."""

from typing import NamedTuple

from sentibank.images import preprocess
from sentibank.models.weights import HubModel
from sentibank.settings import Settings


class Box(NamedTuple):
    """A salient object. The corners are shares of the upright image's width and height; all five run from 0 to 1."""

    x0: float
    y0: float
    x1: float
    y1: float
    confidence: float


class DetectorSpec(Settings):
    """Everything that affects the boxes. docs/saliency.md says which data chose the constants."""

    version: int = 1
    """Raise it with any change of code that moves boxes."""
    preprocess_version: int = preprocess.VERSION
    model: HubModel = HubModel(repo="facebook/dinov2-small", revision="ed25f3a31f01632728cabb09d1542f84ab7b0056")
    size: int = 336
    attention_layers: int = 4
    """How many of the last layers lend their class token's attention to the seed."""

    centre_weight: float = 2.0
    """The weight in the seed of a patch's distance from the frame; attention has weight 1."""
    temperature: float = 0.25
    """Of the softmax that turns the likeness of patches into a random walk."""
    steps: int = 4
    background_quantile: float = 0.6
    """Saliency under this quantile of the border's is all equally background."""
    cut: float = 0.7
    """Where an object begins, between the background's mean saliency (0) and the foreground's (1)."""

    backdrop_share: float = 0.75
    """An image has a plain backdrop if this share of its border is of one colour."""
    backdrop_tolerance: int = 8
    """How many of the 255 levels a pixel may be from that colour."""
    ink_levels: int = 64
    """A patch with a pixel this far from that colour is wholly unlike the backdrop."""

    border_matches: int = 5
    """A patch is compared with this many border patches, those most like it."""
    horizon_span: float = 0.95
    """A region over this share of the image's width is likely a horizon, a shore or a road."""
    horizon_discount: float = 0.85
    min_contrast: float = 0.42
    min_patches: int = 4
    min_mass: float = 0.15
    """The least summed saliency of a region, as a share of the heaviest region's."""
    max_boxes: int = 5


SPEC = DetectorSpec()
