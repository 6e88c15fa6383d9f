"""Tests for the six problems of a linear fit (ISL section 3.3.3).

Each is built so that one problem seldom sets off another's alarm. `problem_charts` draws them.
"""

import numpy as np

from fhat.core.inference import ALARM, Finding
from fhat.display.numbers import number
from fhat.errors import count, listing
from fhat.models.linear import problem_charts as charts
from fhat.models.linear.collinearity import TROUBLING, inflation_of_columns
from fhat.models.linear.residuals import Residuals
from fhat.numerics.arrays import Floats, Mask
from fhat.numerics.distributions import chi_squared_p, f_p, two_sided_p
from fhat.numerics.factorisation import column_space
from fhat.numerics.least_squares import least_squares
from fhat.numerics.rows import Rows
from fhat.numerics.threads import block_rows, map_blocks

_LEAST_LEVERAGE = 0.02  # Below it, even a row far from the others has little pull on the fit.


def findings(residuals: Residuals) -> list[Finding]:
    tests = non_linearity, correlation, spread, outliers, leverage, collinearity
    return [test(residuals) for test in tests]


def _untestable(problem: str, reason: str) -> Finding:
    return Finding(problem, "none", np.nan, np.nan, False, reason)


def _rows(found: Residuals, flagged: Mask, size: Floats) -> str:
    """The flagged rows, the most extreme first."""
    rows = np.flatnonzero(flagged)
    words = found.sample.frame.describe_rows(rows[np.argsort(-size[rows])])
    return words[0].upper() + words[1:]


def non_linearity(found: Residuals) -> Finding:
    """Tests for adding the square or the cube of the fit, or of a numeric term."""
    design = found.sample.design
    terms = {t: column for t, column in found.numeric_terms().items() if t not in design.widths}
    # Where the fit bends in one variable, its square tests nothing that has a meaning.
    axes = terms | ({"": found.fitted} if len(design.sources) > 1 or not terms else {})
    z = _power_tests(found, list(axes.values())) if np.ptp(found.fitted) else np.array([np.nan])
    if np.isnan(z).all():
        return _untestable("Non-linearity", "No numeric predictor has room to bend.")
    worst = int(np.nanargmax(np.abs(z)))
    p_value = min(1.0, np.isfinite(z).sum() * float(two_sided_p(z[worst], found.df - 1)))
    name, alarm = list(axes)[worst % len(axes)], p_value < ALARM
    verdict = "The residuals show no curve against the fit or any numeric term."
    if alarm and name:
        source = design.sources_of(name)[0]
        verdict = f"The residuals curve with `{name}`. Try ns({source}, 3), or a transformation."
    elif alarm:
        verdict = "The residuals curve with the fit. Try interactions, or transform the response."
    name = name if alarm else ""
    chart = charts.curvature(found, name, axes.get(name, found.fitted))
    return Finding("Non-linearity", "added powers, t", z[worst], p_value, alarm, verdict, chart)


def _power_tests(found: Residuals, columns: list[Floats]) -> Floats:
    """For each square, then each cube. NaN for a power that the model already spans."""
    centres, spreads = np.array([(column.mean(), column.std() or 1.0) for column in columns]).T
    size, n = block_rows(2 * len(columns)), len(found.pearson)

    def powers(rows: slice) -> Floats:
        z = (np.column_stack([column[rows] for column in columns]) - centres) / spreads
        squares = z * z * found.roots[rows, None]
        return np.hstack([squares, squares * z])

    def first_sums(rows: slice) -> Floats:
        whole = powers(rows)
        return np.vstack(
            [(whole * whole).sum(0), errors[rows] @ whole, found.basis[rows].T @ whole]
        )

    errors = found.pearson - found.basis @ (found.pearson @ found.basis)
    sums = np.sum(map_blocks(first_sums, n, size), axis=0)
    before, score, explained = sums[0], sums[1], sums[2:]
    length = before - np.square(explained).sum(0)
    length = np.where(length > 1e-9 * before, length, np.nan)

    def sandwich(rows: slice) -> Floats:
        new = powers(rows) - found.basis[rows] @ explained
        room = np.maximum(1 - found.leverage[rows, None] - new * new / length, 1e-3)
        return np.square(new * (errors[rows, None] - new * (score / length)) / room).sum(0)

    # The larger of the usual variance and HC3's holds its level whether or not the spread is even.
    usual = (errors @ errors * length - score**2) / (found.df - 1)
    return score / np.sqrt(np.maximum(np.sum(map_blocks(sandwich, n, size), axis=0), usual))


def correlation(found: Residuals) -> Finding:
    """Durbin and Watson's test, against a normal with its exact mean and variance."""
    errors, basis, n, df = found.pearson, found.basis, len(found.pearson), found.df
    total = errors @ errors
    statistic = float(np.square(np.diff(errors)).sum() / total)

    def sums(rows: slice) -> tuple[Floats, float]:
        around = basis[np.clip(np.arange(rows.start - 1, rows.stop + 1), 0, n - 1)]
        bent = -np.diff(around, 2, axis=0)
        return basis[rows].T @ bent, float(np.vdot(bent, bent))

    parts = map_blocks(sums, n, block_rows(basis.shape[1]))
    inner = np.sum([part[0] for part in parts], axis=0)
    mean = (2 * (n - 1) - np.trace(inner)) / df
    squares = 6 * n - 8 - 2 * sum(part[1] for part in parts) + np.square(inner).sum()
    variance = 2 * (squares - df * mean**2) / (df * (df + 2))
    neighbours = errors[1:] * errors[:-1] / total
    variance = max(variance, 4 * neighbours @ neighbours)  # if the spread changes along the rows
    p_value = float(two_sided_p((statistic - mean) / np.sqrt(variance)))
    alarm, verdict = p_value < ALARM, "Neighbouring rows' residuals are unrelated."
    if alarm:
        verdict = (
            f"Neighbouring rows' residuals have correlation {neighbours.sum():.2f}. If the rows "
            "are in order of time or place, the standard errors mislead: add lagged terms, or "
            "bootstrap blocks of rows."
        )
    chart = charts.in_order(found)
    return Finding("Correlated errors", "Durbin–Watson", statistic, p_value, alarm, verdict, chart)


def spread(found: Residuals) -> Finding:
    """Breusch and Pagan's test in Koenker's form; or, where the family fixes it, overdispersion."""
    problem, sample, squares = "Non-constant variance", found.sample, found.pearson**2
    if sample.design.classes:
        return _untestable(problem, "With two classes, the variance follows from the mean.")
    if not found.family.has_dispersion:
        excess = squares - (1 - found.leverage)
        z = excess.mean() / max(excess.std(), 1.0) * np.sqrt(len(excess))
        p_value = float(two_sided_p(z)) / 2 if z > 0 else 1 - float(two_sided_p(z)) / 2
        name, alarm = found.family.name, p_value < ALARM
        verdict = f"The response varies no more than the {name} family allows."
        if alarm:
            verdict = (
                f"The response varies {number(found.scale, 3)} times as much as the {name} family "
                f'allows, so the standard errors are too small. Use family="quasi{name}".'
            )
        chart = charts.spread(found)
        return Finding(problem, "overdispersion", found.scale, p_value, alarm, verdict, chart)
    solved = least_squares(Rows.of(sample.x, squares / found.scale))
    if (df := solved.line.space.rank - 1) == 0 or solved.explained + solved.rss < 1e-20:
        return _untestable(problem, "There is nothing for the spread to change with.")
    statistic = len(sample) * solved.explained / (solved.explained + solved.rss)
    p_value = float(chi_squared_p(statistic, df))
    alarm, verdict = p_value < ALARM, "The residuals' spread does not change with the predictors."
    if alarm:
        linear = found.family.label == "gaussian"
        remedy = 'lm(vcov="HC3"), weights, or the log of the response' if linear else "fh.bootstrap"
        verdict = (
            "The residuals' spread changes with the predictors, so the usual standard errors and "
            f"prediction intervals mislead. Use {remedy}."
        )
    chart = charts.spread(found)
    return Finding(problem, "Breusch–Pagan", statistic, p_value, alarm, verdict, chart)


def outliers(found: Residuals) -> Finding:
    """The largest studentised residual, with Bonferroni's allowance for the number of rows."""
    size = np.nan_to_num(np.abs(found.studentized), posinf=np.inf)
    df = found.df - 1 if found.family.has_dispersion else np.inf
    limit = charts.outlier_limit(len(size), df)
    largest, flagged = float(found.studentized[size.argmax()]), size > limit
    p_value = min(1.0, len(size) * float(two_sided_p(largest, df)))
    verdict = f"No residual is larger than {count(len(size), 'row')} would give by chance."
    if flagged.any():
        verdict = (
            f"{_rows(found, flagged, size)} {'lies' if flagged.sum() == 1 else 'lie'} too far from "
            "the fit for chance. Look for a recording error, or a missing predictor."
        )
    chart, alarm = charts.outliers(found, limit, flagged), bool(flagged.any())
    return Finding("Outliers", "largest studentised", largest, p_value, alarm, verdict, chart)


def leverage(found: Residuals) -> Finding:
    """Rows of high leverage that are far out among the numeric terms, or that sway the fit."""
    hat, (n, rank), design = found.leverage, found.basis.shape, found.sample.design
    # Powers and products stretch even normal predictors, so distance is judged without them.
    firsts: dict[tuple[str, ...], Floats] = {}
    for term, column in found.numeric_terms().items():
        firsts.setdefault(tuple(design.sources_of(term)), column)
    far, p_value = np.zeros(n, bool), np.nan
    if firsts:
        x = np.column_stack(list(firsts.values()))
        space = column_space(Rows.of(x, np.empty(0)))
        plain, k = space.unscaled_variance(x), space.rank - 1
        ratio = (plain - 1 / n) / np.maximum(1 - plain, 1e-15) * (n - k - 1) / k
        high = hat > max(2 * rank / n, _LEAST_LEVERAGE)
        far[high] = n * f_p(ratio[high], k, n - k - 1) < ALARM
        p_value = min(
            1.0, n * float(f_p(ratio[high if high.any() else hat.argmax()].max(), k, n - k - 1))
        )
    sways = (hat > 3 * rank / n) & ((found.cooks > 1) | (hat > 0.9))
    flagged = far | sways | (hat > 1 - 1e-9)
    verdict = "No row stands apart enough to steer the fit."
    if flagged.any():
        one = flagged.sum() == 1
        verdict = (
            f"{_rows(found, flagged, hat)} {'has' if one else 'have'} unusual predictors: leverage "
            f"{'' if one else 'up to '}{number(hat[flagged].max(), 2)}, against an average of "
            f"{number(rank / n, 2)}. See whether the conclusions hold without "
            f"{'it' if one else 'them'}."
        )
    chart, alarm = charts.leverage(found, flagged), bool(flagged.any())
    # The test is only one of the grounds for an alarm; a p-value that disagreed would confuse.
    p_value = p_value if alarm == (p_value < ALARM) else np.nan
    return Finding("High leverage", "largest leverage", hat.max(), p_value, alarm, verdict, chart)


def collinearity(found: Residuals) -> Finding:
    """Between the main effects of different variables: x and I(x^2) are meant to go together."""
    sample, design = found.sample, found.sample.design
    members: dict[tuple[str, ...], list[int]] = {}
    names: dict[tuple[str, ...], str] = {}
    for term in design.terms:
        if len(term.variables) == 1 and term.columns.stop > term.columns.start:
            key = tuple(design.sources_of(term.label))
            names[key] = ", ".join(key) if key in names else term.label
            members.setdefault(key, []).extend(range(term.columns.start, term.columns.stop))
    if len(members) < 2:
        return _untestable("Collinearity", "There are no two predictors to compare.")
    sizes = np.array([len(columns) for columns in members.values()])
    columns = np.concatenate(list(members.values()))
    x = sample.x if np.array_equal(columns, range(sample.x.shape[1])) else sample.x[:, columns]
    groups = np.split(np.arange(len(columns)), np.cumsum(sizes)[:-1])
    factors = np.nan_to_num(
        inflation_of_columns(x, found.roots**2, groups) ** (1 / sizes), nan=1.0, posinf=np.inf
    )
    order, labels = np.argsort(-factors), list(names.values())
    troubled = [labels[at] for at in order if factors[at] > TROUBLING]
    verdict = f"No predictor's variance is inflated more than {TROUBLING:g} times by the others."
    if troubled:
        cost = f"up to {number(np.sqrt(factors.max()), 2)} times what unrelated terms would give"
        verdict = (
            f"{listing(troubled)} can {'nearly ' * bool(np.isfinite(factors.max()))}be predicted "
            f"from the other terms, so standard errors are "
            f"{cost if np.isfinite(factors.max()) else 'undefined'}. Drop or combine some, or use "
            "ridge. Predictions are not harmed."
        )
    chart = charts.inflation(labels, factors)
    alarm = bool(troubled)
    return Finding("Collinearity", "largest VIF", factors.max(), np.nan, alarm, verdict, chart)
