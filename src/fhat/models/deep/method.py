"""What it is to be a network method: the settings of training, and the hooks that tune them."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from fhat.core.fit import Fit
from fhat.core.protocols import Grid, Method
from fhat.core.public import PublicMethod, require_predictors
from fhat.core.settings import flag, knob, one_of, real, refuse, seed_value, setting, whole
from fhat.core.splits import Forward, Holdout, KFold, Splits, Splitter
from fhat.core.stopping import EarlyStopped
from fhat.core.tuner import Tuned
from fhat.data.columns import Factor
from fhat.data.responses import MOST_CLASSES
from fhat.data.sample import Sample
from fhat.display.numbers import number
from fhat.display.progress import Bar, progress_bar
from fhat.errors import SettingError
from fhat.models.deep.backend import device_name, require, settle_device, single_torch_thread
from fhat.models.deep.dense import ACTIVATIONS
from fhat.models.deep.model import NetworkModel
from fhat.models.deep.network import Body, Network
from fhat.models.deep.shapes import lagged_columns
from fhat.numerics.arrays import Floats, centre_and_spread, is_sparse
from fhat.numerics.randomness import Seed

if TYPE_CHECKING:
    from fhat.models.deep.training import Run

MOST_LAYERS, MOST_UNITS, MOST_PARAMETERS = 100, 100_000, 200_000_000
_PATIENT_STEPS = 300

# Set by the public call alone, so that the fits of a cross-validation stay silent.
_bar: ContextVar[Bar | None] = ContextVar("bar", default=None)


def widths(name: str, value: Any) -> tuple[int, ...]:
    """The check for a size per layer: one number, or a list of them."""
    several = isinstance(value, list | tuple | range) or np.ndim(value) == 1
    sizes = list(islice(value, MOST_LAYERS + 1)) if several else [value]
    if len(sizes) > MOST_LAYERS:
        raise refuse(name, value, f"at most {MOST_LAYERS} layers")
    return tuple(whole(1, MOST_UNITS)(name, size) for size in sizes)


def dropout_setting(default: float) -> Any:
    return setting(default, real(least=0, below=1))


@dataclass(frozen=True)
class Validation:
    """The default folds: ten where rows are few and fits are quick, or else a validation set.

    Rows of lags overlap in time, so of those only later ones may be held out.
    """

    most_rows_for_folds: int

    def splits(self, sample: Sample, seed: Seed, repeat: int) -> Splits:
        if any(lagged_columns(sample.design)):  # A bare `Lag3`, with no series, may be a gene.
            return Forward(folds=3).splits(sample, seed, repeat)
        few = len(sample) <= self.most_rows_for_folds
        return (KFold() if few else Holdout(0.2)).splits(sample, seed, repeat)


@dataclass(frozen=True)
class NetworkMethod(ABC):
    epochs: int = knob(whole(1, 100_000), flexible="higher", log=True)
    layers: tuple[int, ...] = setting((), widths)
    activation: str = setting("relu", one_of(*ACTIVATIONS))
    dropout: float = dropout_setting(0.0)
    ridge: float = setting(0.0, real(least=0, most=1e6))
    lasso: float = setting(0.0, real(least=0, most=1e6))
    batch_size: int | None = setting(None, whole(1))
    learning_rate: float | None = setting(None, real(above=0, most=1e12))
    patience: int | None = setting(None, whole(1))
    device: str = setting("auto", device_name)
    seed: Seed = setting(0, seed_value)

    name: ClassVar[str]
    tasks = ("regression", "classification")
    accepts: ClassVar[tuple[str, ...]] = ("weights",)
    default_cv: ClassVar[Splitter] = Validation(most_rows_for_folds=100)
    # An error rate moves in jumps, and stays flat while a network is still learning.
    tuning_metrics: ClassVar[dict[str, str]] = {"classification": "log_loss"}

    @abstractmethod
    def body(self, sample: Sample) -> Body: ...

    def fit(self, sample: Sample) -> NetworkModel:
        run = self._start(sample, self.epochs)
        run.train_to(self.epochs)
        plan, losses = run.plan, np.array(run.losses)
        settled = plan.batch_size, plan.learning_rate, plan.device
        return NetworkModel(run.network, run.arrays(), losses, *settled, _doubts(run, sample))

    def resumable(self, train: Sample, test: Sample) -> Callable[[int], Floats]:
        run = self._start(train, None)
        inputs = run.network.body.encode(test.x)

        def after(epochs: int) -> Floats:
            run.train_to(epochs)
            return run.predict(inputs)

        return after

    def predict_path(
        self, train: Sample, test: Sample, candidates: Sequence["NetworkMethod"]
    ) -> Floats:
        after = self.resumable(train, test)
        found = {epochs: after(epochs) for epochs in sorted({each.epochs for each in candidates})}
        return np.stack([found[each.epochs] for each in candidates])

    def grids(self, sample: Sample, train_rows: int) -> dict[str, Grid]:
        """For a study of flexibility, such as `bias_variance`; tuning stops early instead."""
        return {"epochs": Grid((1, 2, 5, 10, 20, 50, 100, 200))}

    def patience_for(self, rows: int) -> int:
        steps = math.ceil(rows / self._batch_size(rows))
        return self.patience or min(max(math.ceil(_PATIENT_STEPS / steps), 5), 50)

    def _batch_size(self, rows: int) -> int:
        return min(self.batch_size or min(max(rows // 100, 32), 512), rows)

    def _start(self, sample: Sample, epochs: int | None) -> "Run":
        require("torch")
        from fhat.models.deep.training import Plan, Run

        require_predictors(self.name, sample)
        centre, spread = (float(value[0]) for value in centre_and_spread(sample.y[:, None] * 1.0))
        body = self.body(sample)
        network = Network(body, self.layers, self.activation, sample.n_classes, centre, spread)
        if network.size > MOST_PARAMETERS:
            raise SettingError(
                f"This network would have {network.size:,} parameters, past the limit of "
                f"{MOST_PARAMETERS:,}. Use narrower layers, or fewer inputs."
            )
        device = settle_device(self.device)
        plan = Plan(
            self.dropout,
            self.ridge,
            self.lasso,
            self._batch_size(len(sample)),
            self.learning_rate or body.learning_rate,
            "cpu" if device == "mps" and is_sparse(sample.x) else device,  # for sparse products
            self.seed,
        )
        bar = _bar.get()
        with single_torch_thread():
            return Run(network, plan, sample, partial(_show, bar, epochs) if bar else None)


def _show(bar: Bar, epochs: int | None, done: float, loss: float) -> None:
    """Where the number of epochs is not known yet, the bar measures the current one."""
    label = f"{'epoch' if epochs else 'tuning: epoch'} {int(done) + 1}"
    label += "" if math.isnan(loss) else f", loss {number(loss, 3)}"
    bar.at(int(100 * (done / epochs if epochs else done % 1)), label)


def _doubts(run: "Run", sample: Sample) -> tuple[str, ...]:
    if not run.network.classes and run.network.spread == 0:
        return (f"`{sample.design.response}` is constant, so there is nothing to learn.",)
    if run.losses[-1] > 10 * (math.log(run.network.classes or 1) or run.network.spread**2):
        return (
            "Training has not settled: its loss is over ten times that of a constant prediction. "
            f"Use a learning_rate below {run.plan.learning_rate:g}, or more epochs.",
        )
    return ()


def labels_as_classes(sample: Sample, task: str | None) -> Sample:
    """Images and documents mostly come with classes numbered 0, 1, 2 and so on."""
    if sample.task != "regression" or task == "regression":
        return sample
    labels = Factor.of_numbers(sample.y)
    whole_numbers = isinstance(labels.levels[0], int)
    if not (whole_numbers and 2 <= len(labels.levels) <= min(MOST_CLASSES, len(sample) / 2)):
        return sample
    note = (
        f"`{sample.design.response}` holds whole numbers, which are taken as classes. "
        'For a quantity, pass task="regression".'
    )
    design = replace(sample.design, task="classification", classes=labels.levels)
    return replace(sample, design=design, y=labels.codes, notes=(*sample.notes, note))


class PublicNetwork(PublicMethod):
    """A public method that shows its progress, and stops early when not given `epochs`."""

    def __init__(self, kind: type[NetworkMethod]) -> None:
        super().__init__(kind)
        self.defaults = self.defaults | {"progress": None}

    def __call__(self, formula: Any = None, data: Any = None, **settings: Any) -> Fit:
        require("torch")
        shown = settings.get("progress")
        with progress_bar(100, shown if shown is None else flag("progress", shown)) as bar:
            outside = _bar.set(bar)
            try:
                return super().__call__(formula, data, **settings)
            finally:
                _bar.reset(outside)

    def build(self, **settings: Any) -> Method:
        recipe = super().build(**settings)
        if isinstance(recipe, Tuned) and recipe.candidates["epochs"] is None:
            return EarlyStopped(**vars(recipe))
        return recipe
