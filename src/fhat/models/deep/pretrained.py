"""Naming the subjects of photographs with a pretrained network (ISL section 10.3.5)."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from fhat.core.settings import whole
from fhat.display.calls import recorded
from fhat.display.chart import Axes, Bars, Chart
from fhat.display.progress import progress_bar
from fhat.display.values import Facts, Summary, Table, shows_summary
from fhat.errors import DataError, FileError
from fhat.models.deep.backend import device_name, require, settle_device
from fhat.numerics.arrays import Array, Floats

if TYPE_CHECKING:
    from fhat.display.figure import Figure

MOST_PIXELS, MOST_ELONGATED = 120_000_000, 100
_SUFFIXES = (".bmp", ".gif", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp")
_FORMATS = ("BMP", "GIF", "JPEG", "PNG", "TIFF", "WEBP")
_BATCH, _MOST_SHOWN, _THUMBNAIL = 16, 6, (400, 400)


@dataclass(frozen=True, eq=False)
class Photograph:
    """A mark that fills its chart."""

    pixels: Array

    def draw(self, axes: Axes) -> None:
        axes.imshow(self.pixels)


@shows_summary
@dataclass(frozen=True, eq=False, repr=False)
class ImageLabels:
    model: str
    device: str
    images: tuple[str, ...]
    labels: Array  # (images, top), likeliest first
    chances: Floats
    thumbnails: tuple[Array, ...]  # of the first few

    @property
    def table(self) -> pd.DataFrame:
        """A row for each of an image's likeliest labels, with its `rank` and `probability`."""
        images, top = self.labels.shape
        return pd.DataFrame(
            {
                "image": np.repeat(self.images, top),
                "rank": np.tile(np.arange(top) + 1, images),
                "label": self.labels.ravel(),
                "probability": self.chances.ravel(),
            }
        )

    @property
    def predictions(self) -> pd.Series:
        """Each image's likeliest label."""
        return pd.Series(self.labels[:, 0], pd.Index(self.images, name="image"), name="label")

    def summary(self) -> Summary:
        facts = Facts({"Network": self.model, "Images": len(self.images), "Device": self.device})
        finding = (
            f"The likeliest subject of {'the first image' if len(self.images) > 1 else 'the image'}"
            f" is {self.labels[0, 0].partition(',')[0]}, with probability {self.chances[0, 0]:.2f}."
        )
        return Summary("Image classification", [facts, Table(self.table)], finding)

    def charts(self) -> list[Chart]:
        """The first few images, each followed by its likeliest labels."""
        charts, size = [], (4.4, 2.7)
        for name, pixels, labels, chances in zip(
            self.images, self.thumbnails, self.labels[:, :8], self.chances[:, :8], strict=False
        ):
            ticks = {-at: label.partition(",")[0] for at, label in enumerate(labels)}
            bars = [Bars(list(ticks), chances, horizontal=True)]
            charts += [
                Chart(Path(name).name, "", "", [Photograph(pixels)], frame="none", size=size),
                Chart("", "Probability", "", bars, y_ticks=ticks, x_limits=(0, 1), size=size),
            ]
        return charts

    def plot(self) -> "Figure":
        from fhat.display.figure import to_figure

        return to_figure(self.charts(), columns=2)


@recorded
def classify_images(
    images: Any,
    model: str | os.PathLike[str] = "microsoft/resnet-50",
    *,
    top: int = 5,
    device: str = "auto",
    progress: bool | None = None,
) -> ImageLabels:
    """The `top` likeliest subjects of each image, by a network that was trained elsewhere.

    `images` is a file, a folder, a Pillow image, an array of (height, width[, channels]), or a
    list of those. `model` is the name of an image classifier on Hugging Face, which is downloaded
    once, or a folder that holds one. Only safetensors weights are read, and no code that comes with
    a model is run.

    >>> from sklearn.datasets import load_sample_image
    >>> photograph = load_sample_image("china.jpg")
    >>> classify_images(photograph).predictions.item()  # doctest: +SKIP
    'palace'
    """
    torch = require("torch")
    top, device = whole(1)("top", top), settle_device(device_name("device", device))
    sources = _sources(images)
    processor, network = _load(str(model), _last_change(Path(model)), device)
    chances, places, thumbnails = [], [], list[Array]()
    with progress_bar(len(sources), progress) as bar, torch.inference_mode():
        for first in range(0, len(sources), _BATCH):
            batch = []
            for name, source in sources[first : first + _BATCH]:
                picture = _picture(name, source)
                batch.append(processor(picture, return_tensors="pt")["pixel_values"])
                if len(thumbnails) < _MOST_SHOWN:
                    picture.thumbnail(_THUMBNAIL)
                    thumbnails.append(np.asarray(picture))
            logits = network(pixel_values=torch.cat(batch).to(device, network.dtype)).logits.cpu()
            best = logits.double().softmax(1).topk(min(top, logits.shape[1]))
            chances.append(best.values.numpy())
            places.append(best.indices.numpy())
            bar.at(first + len(batch), "classifying")
    labels = np.vectorize(network.config.id2label.get, otypes=[object])(np.concatenate(places))
    names = tuple(name for name, _ in sources)
    return ImageLabels(str(model), device, names, labels, np.vstack(chances), tuple(thumbnails))


def _last_change(folder: Path) -> float:
    return max((file.stat().st_mtime for file in folder.glob("*.*")), default=0.0)


@lru_cache(maxsize=1)
def _load(model: str, last_change: float, device: str) -> tuple[Any, Any]:
    transformers = require("transformers")
    require("PIL")
    try:
        network, report = transformers.AutoModelForImageClassification.from_pretrained(
            model, use_safetensors=True, trust_remote_code=False, output_loading_info=True
        )
        processor = transformers.AutoImageProcessor.from_pretrained(model, trust_remote_code=False)
    except Exception as error:  # The hub's client and the weights' reader raise many kinds.
        reason = str(error).strip().partition("\n")[0][:300]
        raise FileError(
            f"Cannot load the network `{model}`: {reason} Give the name of an image classifier on "
            "Hugging Face, or a folder with its config.json, preprocessor_config.json and "
            "model.safetensors."
        ) from None
    if report["missing_keys"]:  # transformers would fill them in at random.
        raise FileError(
            f"`{model}` has no trained weights for classifying, so its labels would be random. "
            "Name an image classifier, such as microsoft/resnet-50."
        )
    return processor, network.to(device).eval()


def _sources(images: Any) -> list[tuple[str, Any]]:
    """A name for each image, and its file or pixels."""
    # An array is one image, unless its last axis is too long to be the colours.
    shape: tuple[int, ...] = images.shape if isinstance(images, np.ndarray) else ()
    single = len(shape) == 2 or (len(shape) == 3 and shape[2] <= 4)
    several = isinstance(images, Iterable) and not (single or isinstance(images, str))
    sources: list[tuple[str, Any]] = []
    for each in images if several else [images]:
        if not isinstance(each, str | os.PathLike):
            sources.append((f"image {len(sources) + 1}", each))
        elif (path := Path(each).expanduser()).is_dir():
            files = (file for file in sorted(path.iterdir()) if not file.name.startswith("."))
            found = (file for file in files if file.suffix.lower() in _SUFFIXES)
            sources += [(str(file) if several else file.name, file) for file in found]
        elif path.is_file():
            sources.append((str(each), path))
        else:
            raise FileError(f"There is no image file or folder `{each}`. Check the path.")
    if not sources:
        raise FileError(f"There are no images. Give files that end in {', '.join(_SUFFIXES)}.")
    return sources


def _picture(name: str, source: Any) -> Any:
    """Upright, in 8-bit colour, with anything transparent on white."""
    pillow, operations = require("PIL.Image"), require("PIL.ImageOps")
    try:
        if isinstance(source, Path):
            with pillow.open(source, formats=_FORMATS) as opened:
                picture = operations.exif_transpose(_within_limits(name, opened))
        elif isinstance(source, pillow.Image):
            picture = operations.exif_transpose(_within_limits(name, source))
        else:
            picture = _within_limits(name, pillow.fromarray(_bytes(name, source)))
    except (OSError, SyntaxError, pillow.DecompressionBombError) as error:
        raise FileError(f"Cannot read `{name}` as an image: {error}. Leave it out.") from None
    if picture.mode.startswith("I;16"):  # Pillow would clip these at 255.
        picture = pillow.fromarray((np.asarray(picture) >> 8).astype(np.uint8))
    elif picture.mode in ("I", "F"):
        picture = pillow.fromarray(_bytes(name, picture))
    if picture.has_transparency_data:
        white = pillow.new("RGBA", picture.size, "white")
        picture = pillow.alpha_composite(white, picture.convert("RGBA"))
    return picture.convert("RGB")


def _within_limits(name: str, picture: Any) -> Any:
    short, long = sorted(picture.size)
    if short * long > MOST_PIXELS or long > MOST_ELONGATED * short or short == 0:
        raise DataError(
            f"`{name}` is {picture.width:,} by {picture.height:,}, past the limit of "
            f"{MOST_PIXELS:,} pixels or of {MOST_ELONGATED} to 1. Shrink or crop it."
        )
    return picture


def _bytes(name: str, source: Any) -> Array:
    pixels = np.asarray(source)
    pixels = pixels[..., 0] if pixels.shape[2:] == (1,) else pixels
    is_image = pixels.ndim >= 2 and pixels.shape[2:] in ((), (3,), (4,)) and pixels.size > 0
    if not (is_image and pixels.dtype.kind in "buif" and 0 <= pixels.min() <= pixels.max() <= 255):
        raise DataError(
            f"`{name}` is not an image. Give an array of (height, width) or (height, width, 3), "
            "with values from 0 to 255, or fractions from 0 to 1."
        )
    fractions = pixels.dtype.kind in "bf" and pixels.max() <= 1
    return np.round(pixels * 255.0 if fractions else pixels).astype(np.uint8)
