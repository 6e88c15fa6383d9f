"""Convolutional networks for images (ISL section 10.3)."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import isqrt, prod
from typing import Any

import numpy as np

from fhat.core.settings import flag, one_of, real, refuse, setting, whole
from fhat.data.sample import Sample
from fhat.errors import UnsuitableError
from fhat.models.deep.backend import Tensor, to_tensor
from fhat.models.deep.dense import glorot
from fhat.models.deep.method import (
    NetworkMethod,
    PublicNetwork,
    dropout_setting,
    labels_as_classes,
    widths,
)
from fhat.models.deep.network import Layer
from fhat.models.deep.scaling import Scaling
from fhat.models.deep.shapes import row_shape
from fhat.numerics.arrays import Array, Floats


def _odd_size(name: str, value: Any) -> int:
    if whole(1, 31)(name, value) % 2 == 0:
        raise refuse(name, value, "an odd number, such as 3 or 5")
    return int(value)


def _image_shape(name: str, value: Any) -> tuple[int, ...]:
    if len(sides := widths(name, value)) not in (2, 3):
        raise refuse(name, value, "(height, width) or (height, width, channels)")
    return sides


@dataclass(frozen=True)
class Cnn(NetworkMethod):
    """A convolutional neural network, for an array of images and a label for each.

    Images are (n, height, width), (n, height, width, channels) or, with one or three channels,
    (n, channels, height, width). A table with a column per pixel needs `shape`, unless its images
    are square and grey. Each number in `filters` makes a block: convolution, ReLU, and 2 × 2 max
    pooling. Dense `layers` follow. Whole-number labels are classes unless `task="regression"`.

    In training, images are moved by up to `shift` of their side, turned by up to `rotate` degrees,
    enlarged or shrunk by up to `zoom`, and, with `flip`, mirrored left to right half of the time.
    The other settings are those of `neural_net`.

    >>> import fhat as fh
    >>> from sklearn.datasets import load_digits
    >>> digits = load_digits()
    >>> fit = fh.cnn(digits.images[5:], digits.target[5:], filters=[8], epochs=8)
    >>> fit.predict(digits.images[:5]).tolist()
    [0, 1, 2, 3, 4]
    """

    layers: tuple[int, ...] = setting((128,), widths)
    dropout: float = dropout_setting(0.25)
    filters: tuple[int, ...] | None = setting(None, widths)
    kernel_size: int = setting(3, _odd_size)
    shift: float = setting(0.0, real(least=0, most=0.5))
    rotate: float = setting(0.0, real(least=0, most=180))
    zoom: float = setting(0.0, real(least=0, most=0.5))
    flip: bool = setting(False, flag)
    shape: tuple[int, ...] | None = setting(None, _image_shape)
    task: str | None = setting(None, one_of("regression"))

    name = "cnn"
    title = "Convolutional neural network"

    def __post_init__(self) -> None:
        if self.filters == ():
            raise refuse("filters", [], "a number for each block, such as [32, 64]")

    def adapt(self, sample: Sample) -> Sample:
        self._shape_of(sample)
        return labels_as_classes(sample, self.task)

    def body(self, sample: Sample) -> "Convolutions":
        shape = self._shape_of(sample)
        channels_first = shape[0] in (1, 3) and shape[2] > 4 and self.shape is None
        channel = np.indices(shape)[0 if channels_first else 2].ravel()
        height, width, channels = (*shape[1:], shape[0]) if channels_first else shape
        blocks = max((max(height, width) - 1).bit_length() - 2, 2)  # down to about 4 × 4
        return Convolutions(
            Scaling.standard(sample.x, channel),
            (height, width, channels),
            channels_first,
            self.filters or tuple(min(32 << block, 256) for block in range(blocks)),
            self.kernel_size,
            Augmentation(self.shift, self.rotate, self.zoom, self.flip),
        )

    def _shape_of(self, sample: Sample) -> tuple[int, ...]:
        """With three sides."""
        columns = sample.x.shape[1]
        shape = self.shape or row_shape(sample.design) or (isqrt(columns),) * 2
        if prod(shape) != columns or len(shape) > 3 or columns == 0:
            found = f"shape={self.shape} makes {prod(shape):,}" if self.shape else "no image shape"
            raise UnsuitableError(
                f"cnn needs images, but each row has {columns:,} values, and {found}. Pass an "
                "array of (n, height, width, channels), or the right shape=(height, width)."
            )
        if len(shape) == 3:
            return shape
        return (*shape, 1)


@dataclass(frozen=True)
class Augmentation:
    """Random changes that leave an image's label as it is (ISL section 10.3.4)."""

    shift: float
    rotate: float
    zoom: float
    flip: bool

    def __call__(self, images: Tensor, random: np.random.Generator, device: str) -> Tensor:
        """Of (n, channels, height, width). What comes into view repeats the nearest edge."""
        from torch.nn import functional

        if not (self.shift or self.rotate or self.zoom or self.flip):
            return images
        count, _, height, width = images.shape
        across, down, turn, size, side = random.uniform(-1, 1, (5, count))
        angle, scale = np.radians(self.rotate) * turn, 1 + self.zoom * size
        cos, sin = np.cos(angle) / scale, np.sin(angle) / scale
        mirror = np.where(self.flip & (side < 0), -1, 1)
        # Both axes run from -1 to 1, so a rotation must allow for the image's proportions.
        maps = [
            [mirror * cos, -sin * height / width, 2 * self.shift * across],
            [mirror * sin * width / height, cos, 2 * self.shift * down],
        ]
        matrices = to_tensor(np.moveaxis(np.array(maps, np.float32), 2, 0), device)
        grid = functional.affine_grid(matrices, images.shape, align_corners=False)
        # Clamping is padding_mode="border", which not every device has.
        grid[..., 0].clamp_(1 / width - 1, 1 - 1 / width)
        grid[..., 1].clamp_(1 / height - 1, 1 - 1 / height)
        return functional.grid_sample(images, grid, align_corners=False)


@dataclass(frozen=True, eq=False)
class Convolutions:
    scaling: Scaling
    shape: tuple[int, ...]  # height, width, channels
    channels_first: bool  # in the user's array
    filters: tuple[int, ...]
    kernel_size: int
    augmentation: Augmentation

    learning_rate = 0.002

    @property
    def settled(self) -> dict[str, Any]:
        return {"filters": self.filters}

    @property
    def layers(self) -> list[Layer]:
        (height, width, channels), side = self.shape, self.kernel_size
        layers = [Layer("image", self.shape, 0, 0)]
        for filters in self.filters:
            weights = side * side * channels * filters
            name, output = f"{side} × {side} convolution, relu", (height, width, filters)
            layers.append(Layer(name, output, weights + filters, weights * height * width))
            height, width, channels = -(-height // 2), -(-width // 2), filters
            layers.append(Layer("2 × 2 max pooling", (height, width, channels), 0, 0))
        return layers

    def encode(self, x: Floats) -> Array:
        height, width, channels = self.shape
        if self.channels_first:
            planes = self.scaling(x).reshape(-1, channels, height, width)
            return np.ascontiguousarray(np.moveaxis(planes, 1, 3))
        return self.scaling(x).reshape(-1, height, width, channels)

    def initial(self, random: np.random.Generator) -> list[Array]:
        arrays, side = [], self.kernel_size
        for channels, filters in zip((self.shape[2], *self.filters), self.filters, strict=False):
            shape, fans = (filters, side, side, channels), (side**2 * channels, side**2 * filters)
            arrays += [glorot(random, shape, *fans), np.zeros(filters, np.float32)]
        return arrays

    def features(
        self,
        weights: Sequence[Tensor],
        inputs: Array,
        device: str,
        random: np.random.Generator | None,
    ) -> Tensor:
        import torch
        from torch.nn import functional

        # Channels stay last in memory, where convolution and pooling are fastest.
        maps = to_tensor(inputs, device).permute(0, 3, 1, 2)
        if random is not None:
            maps = self.augmentation(maps, random, device)
        for kernels, bias in zip(weights[::2], weights[1::2], strict=True):
            maps = functional.conv2d(maps, kernels.permute(0, 3, 1, 2), bias, padding="same")
            maps = maps.contiguous(memory_format=torch.channels_last)
            # Pooling first gives the same values, with a quarter of the work for the ReLU.
            maps = functional.max_pool2d(maps, 2, ceil_mode=True).relu()
        return maps.permute(0, 2, 3, 1).flatten(1)


cnn = PublicNetwork(Cnn)
