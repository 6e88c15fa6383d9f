"""A fitted support vector machine, or the several that tell more than two classes apart."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from fhat.core.fit import Fit
from fhat.core.predictions import on_all_rows
from fhat.core.protocols import fit_method, fit_property
from fhat.data.columns import level_name
from fhat.data.design import Design
from fhat.data.sample import Sample
from fhat.display.chart import Chart, Mark
from fhat.display.numbers import number
from fhat.display.values import Block, Facts, Table
from fhat.errors import NotAvailableError, listing
from fhat.models.margins.features import Features
from fhat.numerics.arrays import Array, Floats, Ints
from fhat.numerics.margins import Kernel, Points, Solution
from fhat.numerics.votes import class_scores, probabilities

if TYPE_CHECKING:
    from fhat.core.pictures import Plane

_UNFINISHED = (
    "The solver stopped before it converged, so the fit is approximate. "
    "Use scale=True, or a smaller `cost`."
)


@dataclass(frozen=True, eq=False)
class SvmModel:
    features: Features
    kernel: Kernel
    sides: Ints  # see `class_scores`
    support: Ints  # positions among the training rows
    support_by_class: Array  # empty for regression
    vectors: Floats  # the support vectors' features; none are kept for a linear kernel
    weights: Floats  # (vectors, machines); for a linear kernel, (features, machines)
    intercepts: Floats
    log_odds_slopes: Floats
    doubts: tuple[str, ...]

    @classmethod
    def of(
        cls,
        sample: Sample,
        features: Features,
        points: Points,
        sides: Ints,
        fits: Sequence[tuple[Ints, Solution, float]],
        level: float,
        spread: float,
    ) -> "SvmModel":
        """From each machine's rows, solution and slope. `level` and `spread` restore y's units."""
        rows, solutions, slopes = zip(*fits, strict=True)
        weights = np.zeros((len(sample), len(fits)))
        for machine, (own, solution) in enumerate(zip(rows, solutions, strict=True)):
            weights[own, machine] = solution.weights
        support = np.flatnonzero(weights.any(axis=1))
        vectors, weights = points.x[support], weights[support]
        if points.kernel.name == "linear":
            vectors, weights = vectors[:0].copy(), np.column_stack([s.slopes for s in solutions])
        classes = sample.y[support] if sample.n_classes else np.empty(0, np.intp)
        doubts = [] if all(solution.converged for solution in solutions) else [_UNFINISHED]
        if len(constant := np.flatnonzero(features.factor == 0)):
            names = listing(sample.design.columns[column] for column in constant)
            doubts.append(
                f"{names} cannot be scaled, being constant, and so cannot have an effect."
            )
        return cls(
            features,
            points.kernel,
            sides,
            support,
            np.bincount(classes, minlength=sample.n_classes),
            vectors,
            weights * spread,
            np.array([solution.intercept for solution in solutions]) * spread + level,
            np.array(slopes),
            tuple(doubts),
        )

    @property
    def classes(self) -> int:
        return len(self.support_by_class)

    @property
    def is_linear(self) -> bool:
        return self.kernel.name == "linear"

    @property
    def settled(self) -> dict[str, float]:
        return {} if self.is_linear else {"gamma": self.kernel.gamma}

    def decisions(self, rows: Sample) -> Floats:
        """(rows, machines)."""
        x = self.features(rows.x)
        if self.is_linear:
            return x @ self.weights + self.intercepts
        return self.kernel.combine(x, self.vectors, self.weights) + self.intercepts

    def scores(self, rows: Sample) -> Floats:
        return class_scores(self.decisions(rows), self.sides, self.classes)

    def predict(self, rows: Sample) -> Floats:
        if not self.classes:
            return self.decisions(rows)[:, 0]
        return probabilities(self.decisions(rows), self.log_odds_slopes, self.sides, self.classes)

    def _machine_names(self, design: Design) -> list[str]:
        if not self.classes:
            return [design.response]
        names = [*map(level_name, design.classes), "rest"]
        return [f"{names[favoured]}/{names[rival]}" for favoured, rival in self.sides]

    def _by_machine(self, values: Floats, design: Design, index: Any = None) -> Any:
        table = pd.DataFrame(values, index, self._machine_names(design))
        return table.iloc[:, 0] if len(self.sides) == 1 else table

    @fit_method
    def decision_values(self, fit: Fit, new: Any = None) -> pd.Series | pd.DataFrame:
        """A Series or, for more than two classes, a column per machine.

        Under the name "a/b", a positive value favours a. The margins are at -1 and 1.
        """
        rows, usable, index = fit.encode(new)
        return on_all_rows(self._by_machine(self.decisions(rows), fit.design), usable, index)

    @fit_property
    def support_vectors(self, fit: Fit) -> pd.DataFrame:
        """The training rows that are on the margin or violate it."""
        return fit.sample.frame.take(self.support).to_pandas()

    @property
    def coefficients(self) -> Callable[[Design], Any]:
        """Only a linear kernel has this hook."""
        if not self.is_linear:
            raise NotAvailableError('Only kernel="linear" has coefficients.')
        return self._hyperplanes

    def _hyperplanes(self, design: Design) -> pd.Series | pd.DataFrame:
        values = self.features.original(self.weights, self.intercepts)
        return self._by_machine(values, design, ["(Intercept)", *design.columns])

    def glance(self, fit: Fit) -> dict[str, float]:
        figures = {"support_vectors": float(len(self.support))}
        if self.is_linear and self.classes == 2:
            length = float(np.linalg.norm(self.weights))
            figures["margin"] = 1 / length if length else np.inf
        return figures

    def diagnostics(self, fit: Fit) -> dict[str, Array]:
        added: dict[str, Array] = {"support_vector": np.isin(np.arange(fit.n), self.support)}
        if self.classes == 2:
            added["decision"] = self.decisions(fit.sample)[:, 0]
        return added

    def describe(self, fit: Fit) -> list[Block]:
        settings, design, kernel = fit.settings, fit.design, self.kernel
        shape = {
            "linear": "",
            "radial": f", gamma = {number(kernel.gamma)}",
            "polynomial": f" of degree {kernel.degree}, gamma = {number(kernel.gamma)}, "
            f"coef0 = {number(kernel.coef0)}",
        }
        counts = zip(design.classes, self.support_by_class, strict=True)
        shares = listing((f"{size:,} of {level_name(c)}" for c, size in counts), 12, quote="")
        facts: dict[str, object] = {
            "Kernel": kernel.name + shape[kernel.name],
            "Cost": "infinite (maximal margin)" if np.isinf(settings["cost"]) else settings["cost"],
            "Columns": f"{len(self.features.centre):,}, "
            + ("standardised" if settings["scale"] else "unscaled"),
            "Support vectors": f"{len(self.support):,}" + (f" ({shares})" if shares else ""),
        }
        if margin := self.glance(fit).get("margin"):
            facts["Margin"] = margin
        if weights := settings["class_weights"]:
            named = (
                () if isinstance(weights, str) else (f"{level_name(c)} = {w:g}" for c, w in weights)
            )
            facts["Class weights"] = ", ".join(named) or weights
        if self.classes > 2:
            rival = "one" if settings["multiclass"] == "ovo" else "all"
            facts["Machines"] = f"{len(self.sides):,}, one against {rival}"
        elif not self.classes:
            facts["Epsilon"] = settings["epsilon"]
        if not self.is_linear or len(self.sides) > 6:
            return [Facts(facts)]
        planes = pd.DataFrame(self._hyperplanes(design)).reset_index(
            names="", allow_duplicates=True
        )
        return [
            Facts(facts),
            Table(planes, "Coefficients, in the columns' own units", most_rows=30),
        ]

    def boundary_marks(self, fit: Fit, plane: "Plane") -> list[Mark]:
        from fhat.models.margins.margin_charts import margin_marks

        return margin_marks(fit, self, plane)

    def charts(self, fit: Fit) -> list[Chart]:
        from fhat.models.margins.margin_charts import margin_charts

        return margin_charts(fit, self)
