"""The network of the DeepSentiBank paper up to fc7: CaffeNet, which is AlexNet with pooling before normalisation."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from sentibank.models.backbones.base import Backbone
from sentibank.models.model import BackboneSpec

SIZE, CROP = 256, 227
DROPOUT = 0.5
GAUSSIAN_STD = 0.01
IMAGENET_MEAN = (123.0, 117.0, 104.0)
"""Red, green and blue. It stands in for a mean file."""

_NEIGHBOURS, _ALPHA, _BETA = 5, 1e-4, 0.75
_LRN_FORMS = {"paper": (2.0, _ALPHA), "caffe": (1.0, _ALPHA / _NEIGHBOURS)}
_RAISED_BIASES = ("conv2", "conv4", "conv5", "fc6", "fc7")


class CentreCrop(nn.Module):
    def __init__(self, size: int) -> None:
        super().__init__()
        self.size = size

    def forward(self, pixels: Tensor) -> Tensor:
        start = (pixels.shape[-1] - self.size) // 2
        return pixels[..., start : start + self.size, start : start + self.size]


class ResponseNorm(nn.Module):
    """Local response normalisation. Neighbouring channels are summed by a 1 x 1 convolution, which suits any layout."""

    def __init__(self, form: str) -> None:
        super().__init__()
        self.k, self.alpha = _LRN_FORMS[form]

    def forward(self, values: Tensor) -> Tensor:
        band = values.new_ones(values.shape[1], values.shape[1]).triu(-(_NEIGHBOURS // 2)).tril(_NEIGHBOURS // 2)
        squares = (values * math.sqrt(self.alpha)).square()  # Scaled first, so that float16 doesn't overflow.
        return values * (self.k + F.conv2d(squares, band[..., None, None])) ** -_BETA


class CaffeNet(Backbone):
    """`lrn` is `paper` for the paper's formula, or `caffe` for the one that weights trained in Caffe need."""

    size = SIZE

    def __init__(self, lrn: str, width: int = 4096) -> None:
        super().__init__()
        self.width = width
        self.mean = nn.Buffer(torch.tensor(IMAGENET_MEAN)[:, None, None].repeat(1, SIZE, SIZE))
        self.crop: nn.Module = CentreCrop(CROP)
        self.conv1 = nn.Conv2d(3, 96, 11, stride=4)
        self.pool1, self.norm1 = nn.MaxPool2d(3, 2), ResponseNorm(lrn)
        self.conv2 = nn.Conv2d(96, 256, 5, padding=2, groups=2)
        self.pool2, self.norm2 = nn.MaxPool2d(3, 2), ResponseNorm(lrn)
        self.conv3 = nn.Conv2d(256, 384, 3, padding=1)
        self.conv4 = nn.Conv2d(384, 384, 3, padding=1, groups=2)
        self.conv5 = nn.Conv2d(384, 256, 3, padding=1, groups=2)
        self.pool5 = nn.MaxPool2d(3, 2)
        self.fc6, self.fc7 = nn.Linear(256 * 6 * 6, width), nn.Linear(width, width)
        self.dropout: nn.Module = nn.Dropout(DROPOUT)

    def forward(self, pixels: Tensor) -> Tensor:
        values = self.crop(pixels - self.mean)
        values = self.norm1(self.pool1(self.conv1(values).relu_()))
        values = self.norm2(self.pool2(self.conv2(values).relu_()))
        values = self.pool5(self.conv5(self.conv4(self.conv3(values).relu_()).relu_()).relu_())
        values = self.dropout(self.fc6(values.flatten(1)).relu_())
        return self.dropout(self.fc7(values).relu_()).float()


def build(spec: BackboneSpec) -> CaffeNet:
    """With no weights of its own, it has the paper's Gaussian start."""
    if spec.own_weights is not None:
        with torch.device("meta"):
            return CaffeNet(**spec.options)
    network = CaffeNet(**spec.options)
    for name, layer in network.named_children():
        if isinstance(layer, nn.Conv2d | nn.Linear) and layer.bias is not None:
            nn.init.normal_(layer.weight, std=GAUSSIAN_STD)
            nn.init.constant_(layer.bias, 0.1 if name in _RAISED_BIASES else 0)
    return network
