"""Cox's partial likelihood (ISL section 11.5), with Efron's or Breslow's rule for ties.

Everything takes O(n) per column once the risk sets are known. Each risk set is scaled by its own
largest hazard, so no linear predictor can overflow. Written here because the Python libraries are
several times slower, and do not expose the derivatives that a penalised fit needs.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fhat.numerics.arrays import Floats, Ints
from fhat.numerics.jit import kernel
from fhat.numerics.risk_sets import RiskSets
from fhat.numerics.threads import block_rows, map_pieces, parallel_map

_FEW_CELLS = 100_000  # below this, a second thread costs more than it saves


@dataclass(frozen=True, eq=False)
class PartialLikelihood:
    """The likelihood of some rows' outcomes, as a function of their linear predictor."""

    sets: RiskSets
    efron: bool = True

    def at(self, eta: Floats) -> "Evaluation":
        sets, eta = self.sets, np.require(eta, float, ["C", "W"])
        shift, decay, risk, early = _scaled_risks(
            eta, sets.weights, self.last, self.before, sets.bounds
        )
        totals, dying = self.sums(np.ones((1, len(eta))), risk, early, decay)
        terms, log_totals = _slot_terms(totals[0], dying[0], self.tied_counts, self.tied_slots)
        terms *= sets.event_weights
        rows = sets.event_rows
        value = sets.weights[rows] @ (eta[rows] - shift[sets.event_slots])
        value -= sets.event_weights @ log_totals
        return Evaluation(self, float(value), shift, decay, risk, early, terms)

    def deviance(self, eta: Floats) -> float:
        return 2 * (self.saturated - self.at(eta).value)

    @cached_property
    def saturated(self) -> float:
        """The bound reached when each risk set's events carry all its hazard, in equal parts."""
        weights = self.sets.event_weights
        tied = self.tied_slots
        return float(-weights @ _slot_terms(weights, weights[tied], self.tied_counts, tied)[1])

    @cached_property
    def last(self) -> Ints:
        """Each row's last slot, or -1 if it is never at risk."""
        return np.where(self.sets.leave > self.sets.enter, self.sets.leave - 1, -1)

    @cached_property
    def before(self) -> Ints:
        """The slot of its stratum that a row enters just after, or -1; empty if none is delayed."""
        sets = self.sets
        if not sets.delayed:
            return np.empty(0, np.intp)
        from_start = np.isin(sets.enter, sets.bounds) | (self.last < 0)
        return np.where(from_start, -1, sets.enter - 1)

    @cached_property
    def tied_slots(self) -> Ints:
        """Those that need Efron's correction."""
        return np.flatnonzero(self.sets.event_counts > (1 if self.efron else np.inf))

    @cached_property
    def tied_counts(self) -> Ints:
        return self.sets.event_counts[self.tied_slots]

    @cached_property
    def tied_rows(self) -> tuple[Ints, Ints]:
        """The rows with an event in one of `tied_slots`, and its place among those."""
        places = np.full(len(self.sets), -1)
        places[self.tied_slots] = np.arange(len(self.tied_slots))
        places = places[self.sets.event_slots]
        return self.sets.event_rows[places >= 0], places[places >= 0]

    @cached_property
    def bins(self) -> Ints:
        """Where each row is summed: in its last slot or, after the slots, with its tie's events."""
        bins, (rows, places) = np.maximum(self.last, 0), self.tied_rows
        bins[rows] = len(self.sets) + places
        return bins

    def sums(
        self, columns: Floats, risk: Floats, early: Floats, decay: Floats
    ) -> tuple[Floats, Floats]:
        """Per column: its risk-weighted sum over each risk set, and over each tie's events."""
        slots, columns = len(decay), np.require(columns, float, ["C", "W"])
        sums = np.empty((len(columns), slots + len(self.tied_slots)))
        layout = self.bins, self.before, self.tied_slots

        def fill(part: slice) -> None:
            _risk_sums(columns[part], risk, early, decay, *layout, sums[part])

        step = 2 if columns.size > _FEW_CELLS else max(len(columns), 1)
        parallel_map(fill, (slice(at, at + step) for at in range(0, len(columns), step)))
        return sums[:, :slots], sums[:, slots:]


@dataclass(frozen=True, eq=False)
class Evaluation:
    """The log likelihood at one linear predictor, and its derivatives.

    Matrices of predictors are passed as `columns`, of shape (p, n), and should be centred.
    """

    likelihood: PartialLikelihood
    value: float
    shift: Floats  # per slot: the log of the hazard that it counts as 1
    decay: Floats  # the next slot's unit in this one's; 0 at the end of a stratum
    risk: Floats  # per row: its weight times its hazard, in the unit of its last slot
    early: Floats  # the same, in the unit of the slot `before`
    # Per slot, sums over its events of w/S, wf/S, w/S^2, wf/S^2 and wf^2/S^2, where S is the risk
    # left once the share f of the tied events has gone.
    terms: Floats

    def weighing_slots(self, factors: Floats) -> "Evaluation":
        """With each slot's part in `expected` and `information` multiplied by a factor >= 0."""
        return replace(self, terms=self.terms * factors)

    @cached_property
    def expected(self) -> Floats:
        """Each row's weight times its expected number of events."""
        return self._over_time_at_risk(self.terms[0], self.terms[1])

    @property
    def gradient(self) -> Floats:
        """By each row's linear predictor: its weight times its martingale residual."""
        sets = self.likelihood.sets
        return sets.weights * sets.event - self.expected

    @property
    def curvature(self) -> Floats:
        """The diagonal of minus the Hessian, by each row's linear predictor."""
        _, _, plain, mixed, squared = self.terms
        own = self._over_time_at_risk(plain, 2 * mixed - squared, power=2)
        return np.maximum(self.expected - own, 0.0)

    def information(self, columns: Floats) -> Floats:
        """Minus the Hessian by the coefficients, in O(n p^2)."""
        totals, dying = self._sums(columns)
        tied = self.likelihood.tied_slots
        plain, mixed, squared = self.terms[2:, tied]
        # The outer products of a tie's Efron means have rank 2, so two terms stand for them all.
        lean = np.divide(mixed, plain, out=np.zeros(len(tied)), where=plain > 0)
        totals[:, tied] -= dying * lean
        means = _products(totals, self.terms[2]) + _products(dying, squared - mixed * lean)
        return _products(columns, self.expected) - means

    def score_residuals(self, columns: Floats) -> Floats:
        """(p, n): each row's weighted part in the score."""
        sets, (hazard, tied_hazard, plain, mixed, squared) = self.likelihood.sets, self.terms
        residuals = columns * self.gradient
        for residual, total, dying in zip(residuals, *self._full_sums(columns), strict=True):
            mean = (hazard * total - tied_hazard * dying) / sets.event_weights
            residual[sets.event_rows] -= sets.weights[sets.event_rows] * mean[sets.event_slots]
            residual += self._over_time_at_risk(
                plain * total - mixed * dying, mixed * total - squared * dying
            )
        return residuals

    def risk_means(self, columns: Floats) -> Floats:
        """(p, slots): what each column is expected to be in a row that has the event."""
        totals, dying = self._full_sums(columns)
        return (self.terms[0] * totals - self.terms[1] * dying) / self.likelihood.sets.event_weights

    def log_cumulative_hazard(self) -> Floats:
        """Per slot, for a row whose linear predictor is 0."""
        return np.log(_accumulate(self.terms[0], self.decay)) - self.shift

    def hazard_uncertainty(self, columns: Floats) -> tuple[Floats, Floats]:
        """Per slot, the log cumulative hazard's variance and its slopes (slots, p), negated."""
        hazard, _, plain, mixed, _ = self.terms
        cumulative = _accumulate(hazard, self.decay)
        slopes = np.empty((len(columns), len(hazard)))
        for slope, total, dying in zip(slopes, *self._full_sums(columns), strict=True):
            slope[:] = _accumulate(plain * total - mixed * dying, self.decay) / cumulative
        return _accumulate(plain, self.decay**2) / cumulative**2, slopes.T

    def _sums(self, columns: Floats) -> tuple[Floats, Floats]:
        return self.likelihood.sums(columns, self.risk, self.early, self.decay)

    def _full_sums(self, columns: Floats) -> tuple[Floats, Floats]:
        totals, tied = self._sums(columns)
        dying = np.zeros_like(totals)
        dying[:, self.likelihood.tied_slots] = tied
        return totals, dying

    def _over_time_at_risk(self, steps: Floats, spared: Floats, power: int = 1) -> Floats:
        """Each row's risk times the sum of `steps` over its slots, less `spared` at its event."""
        of = self.likelihood
        decay, risk, early = (
            v if power == 1 else v * v for v in (self.decay, self.risk, self.early)
        )
        running = np.append(_accumulate(steps, decay), 0.0)  # so that slot -1 gives 0
        totals = risk * running[of.last]
        if of.sets.delayed:
            totals -= early * running[of.before]
        rows = of.tied_rows[0]
        totals[rows] -= risk[rows] * spared[of.last[rows]]
        return totals


def _products(columns: Floats, weights: Floats) -> Floats:
    """columns @ diag(weights) @ columns.T, in blocks that stay in the cache."""
    roots = np.sqrt(np.maximum(weights, 0.0))

    def of_piece(blocks: list[slice]) -> Floats:
        total = np.zeros((len(columns), len(columns)))
        for rows in blocks:
            block = columns[:, rows] * roots[rows]
            total += np.dot(block, block.T)  # Unlike @, it frees the GIL for a small result.
        return total

    return np.sum(map_pieces(of_piece, len(roots), block_rows(4 * len(columns))), axis=0)


@kernel
def _scaled_risks(
    eta: Floats, weights: Floats, last: Ints, before: Ints, bounds: Ints
) -> tuple[Floats, Floats, Floats, Floats]:
    """The `shift`, `decay`, `risk` and `early` of an `Evaluation`."""
    shift, decay = np.empty(bounds[-1]), np.zeros(bounds[-1])
    for slot in range(len(shift)):
        shift[slot] = -np.inf
    for row in range(len(eta)):
        if last[row] >= 0:
            shift[last[row]] = max(shift[last[row]], eta[row])
    for stratum in range(len(bounds) - 1):
        for slot in range(bounds[stratum + 1] - 2, bounds[stratum] - 1, -1):
            if shift[slot] > shift[slot + 1]:
                decay[slot] = np.exp(shift[slot + 1] - shift[slot])
            else:
                shift[slot], decay[slot] = shift[slot + 1], 1.0
    risk, early = np.zeros(len(eta)), np.zeros(len(before))
    for row in range(len(eta)):
        if last[row] >= 0:
            risk[row] = weights[row] * np.exp(eta[row] - shift[last[row]])
    for row in range(len(before)):
        if before[row] >= 0:
            early[row] = weights[row] * np.exp(eta[row] - shift[before[row]])
    return shift, decay, risk, early


@kernel
def _risk_sums(
    columns: Floats,
    risk: Floats,
    early: Floats,
    decay: Floats,
    bins: Ints,
    before: Ints,
    tied: Ints,
    out: Floats,
) -> None:
    """Fills `out`, of shape (p, slots + ties), in O(n p)."""
    if len(decay) == 0:
        return
    for column in range(len(columns)):
        values, sums = columns[column], out[column]
        for at in range(len(sums)):
            sums[at] = 0.0
        for row in range(len(values)):  # A row that is never at risk has a risk of 0.
            sums[np.uintp(bins[row])] += risk[row] * values[row]
        for row in range(len(before)):
            sums[np.uintp(max(before[row], 0))] -= early[row] * values[row]
        for at in range(len(tied)):
            sums[tied[at]] += sums[len(decay) + at]
        running = 0.0
        for slot in range(len(decay) - 1, -1, -1):
            running = running * decay[slot] + sums[slot]
            sums[slot] = running


@kernel
def _slot_terms(totals: Floats, dying: Floats, counts: Ints, tied: Ints) -> tuple[Floats, Floats]:
    """An `Evaluation`'s terms for an event weight of 1, and each slot's mean of log S."""
    terms, logs = np.zeros((5, len(totals))), np.empty(len(totals))
    for slot in range(len(totals)):
        terms[0, slot] = 1 / totals[slot]
        terms[2, slot] = terms[0, slot] * terms[0, slot]
        logs[slot] = np.log(totals[slot])
    for at in range(len(tied)):
        slot, share = tied[at], 1 / counts[at]
        terms[0, slot] = terms[2, slot] = logs[slot] = 0.0
        for event in range(counts[at]):
            gone = event * share
            inverse = 1 / (totals[slot] - gone * dying[at])
            logs[slot] -= share * np.log(inverse)
            terms[0, slot] += share * inverse
            terms[1, slot] += share * inverse * gone
            terms[2, slot] += share * inverse * inverse
            terms[3, slot] += share * inverse * inverse * gone
            terms[4, slot] += share * inverse * inverse * gone * gone
    return terms, logs


@kernel
def _accumulate(steps: Floats, decay: Floats) -> Floats:
    """Running sums within strata, each in its own slot's unit."""
    sums, carried = np.empty(len(steps)), 0.0
    for slot in range(len(steps)):
        sums[slot] = carried + steps[slot]
        carried = sums[slot] * decay[slot]
    return sums
