from pathlib import Path

import numpy as np
import pytest
import sklearn.datasets
from numpy.testing import assert_allclose
from PIL import Image

import fhat as fh
from tests.support import said

PHOTOGRAPHS = Path(sklearn.datasets.__file__).parent / "images"
PIXELS = np.random.default_rng(0).integers(0, 256, (40, 50, 3), dtype=np.uint8)


def test_resnet_names_the_subject_of_a_real_photograph():
    from huggingface_hub import snapshot_download

    try:
        snapshot_download("microsoft/resnet-50", allow_patterns=["*.json", "*.safetensors"])
    except OSError as error:
        pytest.skip(f"microsoft/resnet-50 cannot be downloaded: {error}")
    result = fh.classify_images(PHOTOGRAPHS)
    assert result.predictions["china.jpg"] == "palace"  # a tower of the Summer Palace, Beijing
    assert len(result.table) == 10
    assert "is palace" in said(result)


def save_network(folder, kind):
    import transformers

    config = transformers.ResNetConfig(
        embedding_size=4, hidden_sizes=[8], depths=[1], id2label={0: "cat", 1: "<b>$dog$"}
    )
    getattr(transformers, kind)(config).save_pretrained(folder)
    transformers.ConvNextImageProcessorPil(size={"shortest_edge": 32}).save_pretrained(folder)
    return folder


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return save_network(tmp_path_factory.mktemp("network"), "ResNetForImageClassification")


def test_every_form_of_an_image_agrees(tiny, tmp_path):
    Image.fromarray(PIXELS).save(tmp_path / "plain.png")
    upright = Image.Exif()
    upright[0x0112] = 6  # "turn me clockwise"
    Image.fromarray(np.rot90(PIXELS)).save(tmp_path / "turned.png", exif=upright)
    opaque = np.dstack([PIXELS, np.full((40, 50), 255)])
    forms = [tmp_path, PIXELS, PIXELS / 255, opaque, Image.fromarray(PIXELS)]
    chances = fh.classify_images(forms * 3, tiny).chances
    assert_allclose(chances, np.tile(fh.classify_images(PIXELS, tiny).chances, (18, 1)), atol=1e-6)
    assert_allclose(chances.sum(axis=1), 1)


def test_deep_grey_and_transparent_images_are_read_as_they_look(tiny):
    grey = PIXELS[..., 0]
    images = [grey, Image.fromarray(grey.astype(np.uint16) * 257), np.zeros((4, 4, 4), np.uint8)]
    plain, deep, clear = fh.classify_images(images, tiny).thumbnails
    assert np.array_equal(plain, deep)
    assert np.all(clear == 255)


def test_the_report_shows_the_pictures_and_escapes_the_labels(tiny, tmp_path):
    page = fh.report(fh.classify_images(PIXELS, tiny), tmp_path / "page.html").read_text("utf-8")
    assert "&lt;b&gt;$dog$" in page
    assert "data:image/svg+xml" in page


def test_bad_images(tiny, tmp_path):
    with pytest.raises(fh.FileError, match="no images"):
        fh.classify_images(tmp_path, tiny)
    with pytest.raises(fh.FileError, match="no image file or folder"):
        fh.classify_images(tmp_path / "absent.jpg", tiny)
    (tmp_path / "cut.jpg").write_bytes((PHOTOGRAPHS / "china.jpg").read_bytes()[:9000])
    with pytest.raises(fh.FileError, match=r"Cannot read `cut\.jpg`"):
        fh.classify_images(tmp_path, tiny)
    with pytest.raises(fh.DataError, match="not an image"):
        fh.classify_images(PIXELS - 300.0, tiny)
    with pytest.raises(fh.DataError, match="100 to 1"):
        fh.classify_images(np.zeros((1, 500)), tiny)


def test_a_folder_without_a_trained_classifier_is_refused(tmp_path):
    with pytest.raises(fh.FileError, match="Cannot load the network"):
        fh.classify_images(PIXELS, tmp_path)
    with pytest.raises(fh.FileError, match="labels would be random"):
        fh.classify_images(PIXELS, save_network(tmp_path, "ResNetModel"))
