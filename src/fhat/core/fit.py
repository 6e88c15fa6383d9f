"""The result of every method."""

from collections.abc import Iterable
from dataclasses import dataclass, fields, is_dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from fhat.core import conformal, predictions
from fhat.core.inference import TIDY_COLUMNS, Inference
from fhat.core.protocols import Method, Model
from fhat.core.settings import flag, one_of, share
from fhat.core.tuner import TunedModel
from fhat.core.tuning import Tuning
from fhat.data.columns import Level, level_name
from fhat.data.design import Design
from fhat.data.parts import Source
from fhat.data.sample import STRATA, Sample, replay
from fhat.display.chart import Chart
from fhat.display.values import Block, Doubt, Facts, Summary, Text, shows_summary
from fhat.errors import NotAvailableError, SettingError, listing, suggestion, warn
from fhat.numerics.arrays import Floats, Mask, is_sparse

if TYPE_CHECKING:
    from fhat.display.figure import Figure


@shows_summary
@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """A fitted method. It is immutable, and `recipe` can make it again on other rows."""

    recipe: Method  # as it was asked for, tuning included
    method: Method  # with one value for each setting
    design: Design
    model: Any
    n: int
    tuning: Tuning | None = None
    notes: tuple[str, ...] = ()
    doubts: tuple[str, ...] = ()
    training: Sample | None = None  # None once saved, or if they came in parts

    @classmethod
    def of(cls, recipe: Method, sample: Source) -> "Fit":
        """Fit a sample that suits the method, without issuing warnings."""
        model: Model = recipe.fit(sample)  # type: ignore[arg-type]
        method, tuning = recipe, None
        if isinstance(model, TunedModel):
            method, tuning, model = model.method, model.tuning, model.model
        _freeze(model)
        doubts = (*sample.doubts, *getattr(tuning, "doubts", ()), *getattr(model, "doubts", ()))
        design, rows = sample.design, sample if isinstance(sample, Sample) else None
        return cls(recipe, method, design, model, len(sample), tuning, sample.notes, doubts, rows)

    @property
    def sample(self) -> Sample:
        """The training rows."""
        if self.training is None:
            raise NotAvailableError(
                "This needs the training rows, which a model does not hold if it was loaded from a "
                "file or fitted in parts. Fit it again on a table in memory."
            )
        return self.training

    @property
    def settings(self) -> dict[str, Any]:
        """The value of each setting that was used."""
        given = {f.name: getattr(self.method, f.name) for f in fields(self.method)}  # type: ignore[arg-type]
        return given | getattr(self.model, "settled", {})

    @property
    def classes(self) -> list[Level]:
        return list(self.design.classes)

    @property
    def event_position(self) -> int:
        """Of two classes, the one that a probability or a threshold refers to."""
        event = getattr(self.method, "event", None)
        return 1 if event is None else predictions.class_position(self.design, event, "`event`")

    def predict(
        self,
        new: Any = None,
        *,
        interval: str | None = None,
        level: float = 0.95,
        threshold: float | None = None,
        costs: Any = None,
        **options: Any,
    ) -> Any:
        """A Series with a value per row of `new`, or of the training rows if there is none.

        `interval="confidence"` or `"prediction"` gives a table of `fit`, `lower` and `upper`.
        A method with no formula for prediction intervals gets conformal ones.

        A classifier gives the likeliest class; or the event where its probability is above
        `threshold`; or the class of least expected cost. `costs` is `{class: cost of missing it}`,
        `{(true, predicted): cost}`, or a matrix with a row per true class.
        """
        rows, usable, index = self.encode(new)
        is_classifier = self.design.task == "classification"
        decided = threshold is not None or costs is not None
        if decided and not is_classifier:
            raise SettingError("`threshold` and `costs` apply only to classifiers. Omit them.")
        if interval is not None and options:
            remedy = "Use fit.curves(new, times)." if hasattr(self.model, "curves") else "Omit one."
            raise SettingError(f"`interval` cannot be combined with {listing(options)}. {remedy}")
        if interval is not None:
            result = self._interval(rows, interval, share("level", level))
        elif hasattr(self.model, "answer") and not decided:
            result = _call(self.model.answer, self, rows, **options)
        elif options:
            raise SettingError(
                f"predict() has no option {listing(options)} for {self.method.name}."
            )
        elif is_classifier and not decided and getattr(self.method, "predicts_mean", False):
            chances = self._predict(rows)[:, self.event_position]
            result = pd.Series(chances, name=self.design.response)
        elif is_classifier:
            chances = self._predict(rows)
            codes = predictions.decide(self.design, chances, self.event_position, threshold, costs)
            result = predictions.class_labels(self.design, codes, chances)
        else:
            result = pd.Series(self._predict(rows), name=self.design.response, copy=False)
        return predictions.on_all_rows(result, usable, index)

    def predict_proba(self, new: Any = None) -> pd.DataFrame:
        """A column of probabilities per class, in level order."""
        if self.design.task != "classification":
            raise NotAvailableError(
                f"This fit predicts numbers, not classes. Use predict(), or fit "
                f"factor({self.design.response}) if its values are classes."
            )
        rows, usable, index = self.encode(new)
        table = pd.DataFrame(self._predict(rows), columns=pd.Index(self.classes), copy=False)
        return predictions.on_all_rows(table, usable, index)

    def encode(self, new: Any = None) -> tuple[Sample, Mask, pd.Index]:
        """The complete rows of `new` as the model sees them, which those are, and its index."""
        if new is None:
            return self.sample, np.ones(self.n, bool), self.sample.frame.labels
        frame = predictions.frame_for(self.design, new)
        rows, usable = replay(self.design, frame)
        if is_sparse(rows.x) and "sparse" not in self.method.accepts:
            rows = rows.densified()
        return rows, usable, frame.labels

    @property
    def coef(self) -> Any:
        """A Series named as R names terms, with NaN where aliased; a table for several classes."""
        if hasattr(self.model, "coefficients"):
            values = self.model.coefficients(self.design)
            if isinstance(values, pd.Series | pd.DataFrame):
                return values.copy()
            return pd.Series(values, self.design.coefficient_names, name="estimate", copy=True)
        inference = self._inference("coefficients")
        return pd.Series(inference.estimate, list(inference.terms), name="estimate", copy=True)

    @property
    def vcov(self) -> pd.DataFrame:
        """The covariance of the coefficients."""
        inference = self._inference("covariance of coefficients")
        terms = list(inference.terms)
        return pd.DataFrame(inference.covariance, terms, terms, copy=True)

    def tidy(
        self, level: float = 0.95, *, exponentiate: bool = False, **options: Any
    ) -> pd.DataFrame:
        """A row per term: its estimate and, where theory gives them, its test and interval.

        `exponentiate` turns estimates and intervals, but not errors, into odds, rate or hazard
        ratios.
        """
        table = self._tidy(share("level", level), **options)
        if flag("exponentiate", exponentiate):
            ratios = ["estimate", "conf_low", "conf_high"]
            if "estimate" not in table:
                raise SettingError(f"{self.method.name} has no estimates to exponentiate. Omit it.")
            with np.errstate(over="ignore"):
                table[ratios] = np.exp(table[ratios].to_numpy())
        return table

    def _tidy(self, level: float, **options: Any) -> pd.DataFrame:
        if hasattr(self.model, "tidy"):
            return _call(self.model.tidy, self, level=level, **options)
        if hasattr(self.model, "inference"):
            return _call(self.model.inference(self.design).tidy, level, **options)
        coef = self.coef
        if isinstance(coef, pd.DataFrame):
            coef = coef.unstack().rename_axis(["class", "term"])
        else:
            coef = coef.rename_axis("term")
        return coef.reset_index(name="estimate").assign(**dict.fromkeys(TIDY_COLUMNS[2:], np.nan))

    def glance(self) -> pd.Series:
        """The figures that describe the whole fit."""
        figures = self.model.glance(self) if hasattr(self.model, "glance") else {}
        return pd.Series({"n": self.n, **figures}, dtype=float)

    def augment(self) -> pd.DataFrame:
        """The training rows, with fitted values, residuals and any diagnostics.

        A column of the table that has one of those names keeps its values, as `name_original`.
        """
        sample, added = self.sample, dict[str, Any]()
        if sample.task == "regression":
            fitted = self.model.predict(sample)
            added = {"fitted": fitted, "residual": sample.y - fitted}
        elif sample.task == "classification":
            chances, event = self.model.predict(sample), self.event_position
            added["predicted"] = predictions.class_labels(
                self.design, predictions.decide(self.design, chances, event, None, None), chances
            ).array
            # With two classes, `fitted` is the event's probability; with more, the true class's.
            focus = np.full(self.n, event) if sample.n_classes == 2 else sample.y
            added["fitted"] = chances[np.arange(self.n), focus]
            added["residual"] = (sample.y == focus) - added["fitted"]
        added |= self.model.diagnostics(self) if hasattr(self.model, "diagnostics") else {}
        table = sample.frame.to_pandas().rename(
            columns={name: f"{name}_original" for name in added}
        )
        return pd.concat([table, pd.DataFrame(added, index=table.index)], axis=1)

    def summary(self) -> Summary:
        design = self.design
        facts: dict[str, object] = {"Formula": design.text, "Rows": self.n}
        if design.weights is not None:
            facts["Weights"] = "given" if design.weights.startswith("(") else design.weights
        names = [level_name(level) for level in design.classes]
        if len(names) == 2:
            facts["Event"] = (
                f"{names[self.event_position]} (against {names[1 - self.event_position]})"
            )
        elif names:
            facts["Classes"] = listing(names, 12, quote="")
        body: Iterable[Block] = self.model.describe(self) if hasattr(self.model, "describe") else ()
        remarks = [*self._baselines(), *([self.tuning.sentence()] if self.tuning else [])]
        closing: list[Block] = [*map(Text, (*remarks, *self.notes)), *map(Doubt, self.doubts)]
        finding = self.model.finding(self) if hasattr(self.model, "finding") else ""
        return Summary(self.method.title, [Facts(facts), *body, *closing], finding)

    def charts(self, **options: Any) -> list[Chart]:
        from fhat.core.pictures import fit_charts

        charts = _call(getattr(self.model, "charts", fit_charts), self, **options)
        return [chart.with_dates(self.design.dates) for chart in charts]

    def plot(self, **options: Any) -> "Figure":
        """The picture that the book shows for this method, as a matplotlib Figure."""
        from fhat.display.figure import to_figure

        return to_figure(self.charts(**options))

    def __getattr__(self, name: str) -> Any:
        """What only some methods have, such as `path` or `scores`; see `protocols.fit_property`."""
        if name.startswith("_") or name in self.__dataclass_fields__:
            raise AttributeError(name)
        if hasattr(type(self), name):  # A property raised AttributeError: let it speak again.
            return getattr(type(self), name).__get__(self)
        if name not in self._extras():
            public = [known for known in dir(self) if not known.startswith("_")]
            raise NotAvailableError(
                f"A {self.method.name} fit has no `{name}`. {suggestion(name, public)}"
            )
        function = getattr(self.model, name)
        return function(self) if function.shown_as == "property" else partial(function, self)

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self._extras()]

    def _extras(self) -> list[str]:
        members = vars(type(self.model)).items()
        return [name for name, member in members if hasattr(member, "shown_as")]

    def _predict(self, rows: Sample) -> Floats:
        if len(rows) == 0:
            return np.empty((0, len(self.classes)) if self.classes else 0)
        values = self.model.predict(rows)
        undetermined = np.isnan(values if values.ndim == 1 else values[:, 0])
        if undetermined.any():
            warn(
                [
                    f"The prediction for {rows.frame.describe_rows(undetermined)} cannot be "
                    "estimated, and is missing: no training row has that combination of values."
                ]
            )
        return values

    def _interval(self, rows: Sample, kind: str, level: float) -> pd.DataFrame:
        kind = one_of("confidence", "prediction", "credible")("interval", kind)
        centre = self._predict(rows)
        bounds = self.model.interval(rows, kind, level) if hasattr(self.model, "interval") else None
        if bounds is None and kind == "prediction" and self.design.task == "regression":
            margin = conformal.half_width(self.held_out_misses, level)
            bounds = centre - margin, centre + margin
        if bounds is None:
            remedy = 'interval="prediction"' if self.design.task == "regression" else "fh.bootstrap"
            raise SettingError(f"{self.method.name} has no {kind} intervals. Use {remedy}.")
        centre = centre if centre.ndim == 1 else centre[:, self.event_position]
        return pd.DataFrame({"fit": centre, "lower": bounds[0], "upper": bounds[1]})

    @cached_property
    def held_out_misses(self) -> Floats:
        """The sorted absolute errors behind conformal prediction intervals."""
        return conformal.held_out_misses(self.recipe, self.sample)

    def _inference(self, wanted: str) -> Inference:
        if not hasattr(self.model, "inference"):
            raise NotAvailableError(
                f"A {self.method.name} fit has no {wanted}. See print(fit) for what it has."
            )
        return self.model.inference(self.design)

    def _baselines(self) -> list[str]:
        if not (hasattr(self.model, "coefficients") or hasattr(self.model, "inference")):
            return []
        design = self.design
        baselines = {
            f"{variable} = {level_name(design.levels[variable][0])}": None
            for term in (design.terms if design.levels else ())
            for variable, reduced in zip(term.variables, term.contrasts, strict=True)
            if reduced and variable in design.levels and variable != STRATA
            if not variable.startswith("contr.sum(") and len(design.levels[variable]) > 1
        }
        return [f"Baseline levels: {listing(baselines, 20)}."] if baselines else []


def _call(function: Any, *arguments: Any, **options: Any) -> Any:
    """Call with the user's options, refusing unknown ones in fhat's own words."""
    if options:
        import inspect

        parameters = inspect.signature(function).parameters
        if not any(each.kind is each.VAR_KEYWORD for each in parameters.values()):
            known = list(parameters)[len(arguments) :]
            for name in options.keys() - set(known):
                raise SettingError(f"There is no option `{name}`. {suggestion(name, known)}")
    return function(*arguments, **options)


def _freeze(value: Any) -> None:
    if isinstance(value, np.ndarray):
        value.flags.writeable = False
    elif is_dataclass(value):
        for member in vars(value).values():
            _freeze(member)
