"""Filling in missing values from a low-rank approximation (ISL section 12.3)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from fhat.core.fit import Fit
from fhat.core.pictures import shown_rows
from fhat.core.protocols import fit_property
from fhat.core.public import PublicMethod
from fhat.core.settings import Knob, flag, real, seed_value, setting
from fhat.core.tuner import TunedModel
from fhat.core.tuning import Tuning
from fhat.data.evaluate import Evaluator
from fhat.data.sample import Sample
from fhat.display.chart import Chart, Line, Mark, Points
from fhat.display.values import Block, Facts
from fhat.errors import DataError, UnsuitableError, count, listing
from fhat.models.unsupervised.columns import Scaling, counts_to_try, require_table
from fhat.numerics.arrays import Floats
from fhat.numerics.completion import complete
from fhat.numerics.randomness import Seed, generator
from fhat.numerics.threads import parallel_map

_MOST_STEPS = 2000
_USUAL_RANKS = (*range(1, 13), 14, 16, 20, 25, 32, 40, 50, 64, 80, 100)
_PATIENCE = 2  # how many ranks past the best are tried
_TRIAL_TOLERANCE, _TRIAL_STEPS = 1e-5, 200
_ENOUGH_HELD_OUT = 5000  # cells
_STEPS_FOR_NEW_ROWS = 200


@dataclass(frozen=True)
class CompleteMatrix:
    """Fills a table's missing numbers from its best approximation of a given `rank`.

    Given several ranks or none, it takes the one that best predicts cells that it holds out.
    Columns are standardised for the purpose; `scale=False` uses the matrix as it is, uncentred.
    `fit.completed` is the filled table, and `predict` fills the gaps in new rows.

    >>> import fhat as fh
    >>> gappy = {"a": [1, 2, 3, 4], "b": [2, 4, None, 8], "c": [3, 6, 9, 12]}
    >>> fh.complete_matrix(gappy, rank=1, scale=False).completed["b"].round(2).tolist()
    [2.0, 4.0, 6.0, 8.0]
    """

    rank: int | tuple[int, ...] | None = setting(None, counts_to_try)
    scale: bool = setting(True, flag)
    tolerance: float = setting(1e-7, real(least=0, below=1))
    seed: Seed = setting(0, seed_value)

    name = "complete_matrix"
    title = "Matrix completion"
    tasks = ("unsupervised",)
    accepts = ()

    def adapt(self, sample: Sample) -> Sample:
        """The design's imputed values only keep incomplete rows from being dropped."""
        design = sample.design
        if design.levels:
            raise UnsuitableError(
                f"complete_matrix fills numbers, but {listing(design.levels)} holds classes. "
                "Leave it out of the formula."
            )
        fills = design.fills or dict(zip(design.sources, sample.x[0].tolist(), strict=False))
        notes = tuple(note for note in sample.notes if "were imputed" not in note)
        return replace(sample, design=replace(design, fills=fills), notes=notes)

    def fit(self, sample: Sample) -> "CompletionModel | TunedModel":
        require_table(self.name, sample)
        gappy = _with_gaps(sample)
        most = min(gappy.shape) - 1
        ranks = (self.rank,) if isinstance(self.rank, int) else self.rank
        if max(ranks or [1]) > most:
            raise DataError(
                f"A rank of {max(ranks or [1])} fits {count(len(gappy), 'row')} of "
                f"{count(gappy.shape[1], 'column')} exactly, whatever fills the gaps. "
                + (f"Use rank <= {most}." if most else "Use at least 2 columns.")
            )
        if ranks is None or len(ranks) > 1:
            tuning = self._tune(gappy, ranks or [rank for rank in _USUAL_RANKS if rank <= most])
            method: Any = replace(self, rank=tuning.best["rank"])
            return TunedModel(method, method.fit(sample), tuning)
        scaling, missing = self._scaling(gappy), np.isnan(gappy)
        found = complete(scaling(gappy), ranks[0], self.tolerance, _MOST_STEPS)
        filled, doubts = scaling.restored(found.filled), scaling.doubts(sample.design.columns)
        if not found.converged:
            doubts += (f"The values still moved after {_MOST_STEPS:,} steps. Use a lower rank.",)
        if np.any(sparse := (~missing).sum(axis=1) < ranks[0]):
            doubts += (
                f"There are too few values in {sample.frame.describe_rows(sparse)} to determine "
                f"the rest at rank {ranks[0]}, so they are guesses near the column means.",
            )
        means = np.nanmean(scaling(gappy), axis=0)
        return CompletionModel(
            scaling, means, found.axes, filled[missing], found.mse, found.steps, doubts
        )

    def _scaling(self, gappy: Floats) -> Scaling:
        seen = ~np.isnan(gappy)
        origin = np.nan_to_num(gappy[seen.argmax(axis=0), np.arange(gappy.shape[1])])
        shifted, counts = np.where(seen, gappy - origin, 0.0), seen.sum(axis=0)
        mean = shifted.sum(axis=0) / np.maximum(counts, 1)
        spread = np.sqrt(np.square((shifted - mean) * seen).sum(axis=0) / np.maximum(counts - 1, 1))
        return Scaling((origin + mean) * self.scale, spread, self.scale)

    def _tune(self, gappy: Floats, ranks: Sequence[int]) -> Tuning:
        """Hides a tenth of the observed cells at a time; a large matrix needs only two tenths."""
        cells = generator(self.seed).permutation(np.flatnonzero(~np.isnan(gappy)))
        folds = np.array_split(cells, min(10, len(cells)))
        folds = folds[: max(2, -(-_ENOUGH_HELD_OUT // len(folds[0])))]
        units = np.tile(self._scaling(gappy).factor, len(gappy))

        def error(rank: int, hidden: Any) -> float:
            train = np.array(gappy, order="C")
            train.flat[hidden] = np.nan
            scaling = self._scaling(train)
            filled = complete(scaling(train), rank, _TRIAL_TOLERANCE, _TRIAL_STEPS).filled
            misses = scaling.restored(filled).flat[hidden] - gappy.flat[hidden]
            return float(np.mean(np.square(misses * units[hidden])))

        errors: list[list[float]] = []
        for rank in ranks:
            errors.append(parallel_map(partial(error, rank), folds))
            best = int(np.mean(errors, axis=1).argmin())
            if self.rank is None and len(errors) - best > _PATIENCE:
                break
        return Tuning(
            candidates={"rank": tuple(ranks[: len(errors)])},
            knobs={"rank": Knob("higher", log=False)},
            error=np.mean(errors, axis=1),
            std_error=np.std(errors, axis=1, ddof=1) / np.sqrt(len(folds)),
            chosen=best,
            lowest=best,
            metric="mse",
            metric_label="mean squared error",
            rule="min",
            folds=f"holding out {len(folds)} sets of cells",
            approximation="",
            doubts=(),
        )


def _with_gaps(rows: Sample) -> Floats:
    design = rows.design
    evaluator = Evaluator(rows.frame, dict(design.learned), {})
    values = {name: evaluator.variable(name) for name in design.formula.variables}
    return design.matrix(values, len(rows))


@dataclass(frozen=True, eq=False)
class CompletionModel:
    scaling: Scaling
    means: Floats  # as standardised
    axes: Floats
    imputed: Floats  # the training rows' gaps, row by row
    mse: float
    steps: int
    doubts: tuple[str, ...]

    def predict(self, rows: Sample) -> Floats:
        """The same steps as in fitting, with the axes held still."""
        table = _with_gaps(rows)
        incomplete = np.isnan(table).any(axis=1)
        points = self.scaling(table[incomplete])
        missing = np.isnan(points)
        points = np.where(missing, self.means, points)
        for _ in range(_STEPS_FOR_NEW_ROWS * bool(len(points))):
            np.copyto(points, points @ self.axes @ self.axes.T, where=missing)
        table[incomplete] = np.where(missing, self.scaling.restored(points), table[incomplete])
        return table

    def _training_matrix(self, fit: Fit) -> Floats:
        table = _with_gaps(fit.sample)
        table[np.isnan(table)] = self.imputed
        return table

    def answer(self, fit: Fit, rows: Sample) -> pd.DataFrame:
        table = self._training_matrix(fit) if rows is fit.training else self.predict(rows)
        return pd.DataFrame(table, columns=[name.strip("`") for name in fit.design.columns])

    @fit_property
    def completed(self, fit: Fit) -> pd.DataFrame:
        """The whole table, with the gaps filled in each column that was used."""
        table, filled = fit.sample.frame.to_pandas(), fit.predict()
        whole = [name for name in filled if name in table and not table[name].hasnans]
        filled = filled.drop(columns=whole)
        order = list(dict.fromkeys([*table, *filled]))
        others = table.drop(columns=filled.columns, errors="ignore")
        return pd.concat([others, filled], axis=1)[order]

    def tidy(self, fit: Fit, level: float = 0.95) -> pd.DataFrame:
        """A row per cell that was filled."""
        rows, columns = np.nonzero(np.isnan(_with_gaps(fit.sample)))
        labels, names = fit.sample.frame.labels.to_flat_index(), np.array(fit.design.columns)
        return pd.DataFrame({"row": labels[rows], "column": names[columns], "value": self.imputed})

    def glance(self, fit: Fit) -> dict[str, float]:
        sizes = {"rank": self.axes.shape[1], "filled": len(self.imputed)}
        return {**sizes, "mse": self.mse, "iterations": self.steps}

    def finding(self, fit: Fit) -> str:
        filled, rank = count(len(self.imputed), "missing value"), self.axes.shape[1]
        return f"Filled {filled} from an approximation of rank {rank}."

    def describe(self, fit: Fit) -> list[Block]:
        share = len(self.imputed) / (fit.n * len(self.axes))
        facts = {
            "Columns": self.scaling.describe(),
            "Cells filled": f"{len(self.imputed):,} ({share:.1%})",
            "Rank": self.axes.shape[1],
            "Iterations": self.steps,
            "Mean squared error on observed cells": self.mse,
        }
        return [Facts(facts)]

    def charts(self, fit: Fit) -> list[Chart]:
        points = self.scaling(self._training_matrix(fit))
        cells = np.flatnonzero(~np.isnan(_with_gaps(fit.sample)))
        cells = cells[shown_rows(len(cells))]
        fitted = (points @ self.axes @ self.axes.T).flat[cells]
        ends = [fitted.min(), fitted.max()]
        marks: list[Mark] = [Points(fitted, points.flat[cells]), Line(ends, ends, "perfect fit")]
        across = f"Approximation of rank {self.axes.shape[1]}"
        up = "Observed value" + ", standardised" * self.scaling.scaled
        return [Chart("Observed cells against their approximation", across, up, marks)]


class _KeepingGaps(PublicMethod):
    """Rows with missing values are the point of this method, so they are never dropped."""

    def __call__(self, formula: Any = None, data: Any = None, **settings: Any) -> Fit:
        return super().__call__(formula, data, **(settings | {"missing": "impute"}))


complete_matrix = _KeepingGaps(CompleteMatrix)
