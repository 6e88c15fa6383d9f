"""What the checks of a linear or generalised linear fit all start from."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from fhat.data.sample import Sample
from fhat.errors import UnsuitableError
from fhat.numerics.arrays import Floats
from fhat.numerics.factorisation import ColumnSpace
from fhat.numerics.families import Family
from fhat.numerics.threads import block_rows, map_blocks

_FEWEST_DF = 4


@dataclass(frozen=True, eq=False)
class Residuals:
    sample: Sample
    family: Family
    fitted: Floats  # the linear predictor, without any offset
    roots: Floats  # of the working weights
    pearson: Floats  # weighted residuals, which the model takes to have one variance
    leverage: Floats
    studentized: Floats
    cooks: Floats
    basis: Floats  # orthonormal columns that span the weighted design

    @classmethod
    def of(
        cls,
        sample: Sample,
        space: ColumnSpace,
        fitted: Floats,
        roots: Floats,
        pearson: Floats,
        diagnostics: Mapping[str, Floats],
        family: Family | None = None,
    ) -> "Residuals":
        if len(sample) - space.rank < _FEWEST_DF:
            raise UnsuitableError(
                f"check needs at least {_FEWEST_DF} more rows than coefficients, but there are "
                f"{len(sample)} and {space.rank}. Use fewer terms, or more rows."
            )
        explained = np.square(roots * (fitted - fitted.mean())).sum()
        if pearson @ pearson <= 1e-26 * explained:
            raise UnsuitableError(
                f"The fit gives `{sample.design.response}` exactly, so it has no residuals to "
                "check. See whether it is constant, or a predictor is computed from it."
            )
        basis = np.empty((len(sample), space.rank))
        basis[:, : space.intercept] = roots[:, None] / np.sqrt(space.total_weight)

        def fill(rows: slice) -> None:
            centred = (sample.x[rows] - space.centre)[:, space.kept]
            basis[rows, space.intercept :] = centred @ space.inverse_root * roots[rows, None]

        map_blocks(fill, len(sample), block_rows(space.rank))
        per_row = (diagnostics[name] for name in ("leverage", "studentized", "cooks"))
        family = family or Family.of("gaussian")
        return cls(sample, family, fitted, roots, pearson, *per_row, basis)  # type: ignore[call-arg]

    @property
    def df(self) -> int:
        return self.basis.shape[0] - self.basis.shape[1]

    @property
    def scale(self) -> float:
        return float(self.pearson @ self.pearson) / self.df

    @property
    def residual_name(self) -> str:
        plain = self.family.label == "gaussian" and self.sample.weights is None
        return "Residual" if plain else "Pearson residual"

    @property
    def fitted_name(self) -> str:
        return "Fitted" if self.family.link == "identity" else "Linear predictor"

    def numeric_terms(self) -> dict[str, Floats]:
        """The first column of each numeric main effect that takes more than two values."""
        design, found = self.sample.design, {}
        for term in design.terms:
            if len(term.variables) == 1 and term.label not in design.levels:
                column = self.sample.x[:, term.columns.start]
                few = column[:50]
                varied = np.any((few > few.min()) & (few < few.max()))
                if varied or np.any((column > column.min()) & (column < column.max())):
                    found[term.label] = column
        return found
