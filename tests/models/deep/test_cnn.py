import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from scipy import signal
from sklearn.datasets import load_digits

import fhat as fh
from fhat.models.deep.cnn import Augmentation
from tests.support import said

DIGITS = load_digits()
COLOURED = np.random.default_rng(0).integers(0, 256, (20, 7, 6, 3), dtype=np.uint8)
LABELS = np.arange(20) % 2


def test_it_reaches_98_percent_on_held_out_digits():
    train, test = np.split(np.random.default_rng(1).permutation(1797), [1347])
    fit = fh.cnn(DIGITS.images[train], DIGITS.target[train])
    assert fit.classes == list(range(10))
    assert fh.evaluate(fit, DIGITS.images[test], DIGITS.target[test]).error <= 0.02


def test_the_forward_pass_is_convolution_relu_and_pooling():
    images = DIGITS.images[:20, :7, :]
    fit = fh.cnn(images, LABELS, filters=2, layers=[], epochs=2)
    kernels, biases, matrix, bias = fit.weights
    image = (images[0] - images.mean()) / images.std()
    maps = [signal.correlate2d(image, kernel[..., 0], "same") for kernel in kernels]
    active = np.pad(np.maximum(np.stack(maps, axis=2) + biases, 0), [(0, 1), (0, 0), (0, 0)])
    odds = np.exp(active.reshape(4, 2, 4, 2, 2).max(axis=(1, 3)).ravel() @ matrix + bias)
    assert_allclose(fit.predict_proba(images[0]).iloc[0], odds / odds.sum(), rtol=1e-5)
    assert fit.glance()["parameters"] == sum(values.size for values in fit.weights)


def test_every_layout_of_the_same_images_agrees():
    def chances(images, **settings):
        return fh.cnn(images, LABELS, filters=3, epochs=2, **settings).predict_proba(images)

    assert_allclose(chances(np.moveaxis(COLOURED, 3, 1)), chances(COLOURED), atol=1e-6)
    assert_array_equal(chances(COLOURED.reshape(20, -1), shape=(7, 6, 3)), chances(COLOURED))
    assert_array_equal(chances(DIGITS.data[:20]), chances(DIGITS.images[:20]))


def test_whole_numbers_are_classes_unless_told_otherwise():
    assert "taken as classes" in said(fh.cnn(COLOURED, LABELS, epochs=1))
    assert fh.cnn(COLOURED, LABELS, epochs=1, task="regression").classes == []
    assert fh.cnn(COLOURED, LABELS + 0.5, epochs=1).classes == []


def augmented(image, **changes):
    augment = Augmentation(**{"shift": 0, "rotate": 0, "zoom": 0, "flip": False} | changes)
    batch = torch.tensor(image, dtype=torch.float32).expand(200, 1, *image.shape)
    return augment(batch, np.random.default_rng(0), "cpu")[:, 0].numpy()


def test_flipping_mirrors_half_of_the_images():
    image = DIGITS.images[2]
    found = augmented(image, flip=True)
    same, mirrored = (np.abs(found - each).max((1, 2)) < 1e-4 for each in (image, image[:, ::-1]))
    assert np.all(same ^ mirrored)
    assert 70 < mirrored.sum() < 130


def test_a_spot_moves_as_far_as_the_settings_allow():
    image = np.zeros((41, 81))
    image[19:22, 49:52] = 1  # ten pixels right of the centre

    def spots(**changes):
        found = augmented(image, **changes)
        down, across = np.indices(image.shape)
        places = (across - 40) + 1j * (down - 20)
        return (found * places).sum((1, 2)) / found.sum((1, 2))

    moved, turned = spots(shift=0.1) - 10, spots(rotate=60)
    assert_allclose([abs(moved.real).max(), abs(moved.imag).max()], [8.1, 4.1], rtol=0.05)
    assert_allclose(abs(turned), 10, atol=0.1)
    assert abs(np.angle(turned, deg=True)).max() == pytest.approx(60, abs=2)
    assert_allclose(np.quantile(spots(zoom=0.2).real, [0, 1]), [8, 12], atol=0.2)


def test_training_on_shifted_images_helps_with_shifted_ones():
    images, labels = np.pad(DIGITS.images[:600], [(0, 0), (2, 2), (2, 2)]), DIGITS.target[:600]
    fits = [fh.cnn(images, labels, filters=[8, 16], epochs=15, shift=s) for s in (0, 0.2)]
    plain, shifted = (fh.evaluate(fit, np.roll(images, 2, axis=2), labels).error for fit in fits)
    assert shifted < plain / 2


def test_what_is_not_an_image_is_refused():
    with pytest.raises(fh.UnsuitableError, match="126 values, and no image shape"):
        fh.cnn(COLOURED.reshape(20, -1), LABELS)
    with pytest.raises(fh.UnsuitableError, match="makes 42"):
        fh.cnn(COLOURED, LABELS, shape=(7, 6))
    with pytest.raises(fh.SettingError, match="an odd number"):
        fh.cnn(COLOURED, LABELS, kernel_size=2)
    with pytest.raises(fh.DataError, match=r"fitted to \(7, 6, 3\)"):
        fh.cnn(COLOURED, LABELS, epochs=1).predict(COLOURED.swapaxes(1, 2))
