"""A model that says how it was fitted."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from sqlve.model import Factor, Model, State


@dataclass(frozen=True)
class Fit:
    """How a model was fitted."""

    rows: int
    """The rows that have a label for some variable, and a weight that is not zero."""
    log_likelihood: float
    history: tuple[float, ...] = ()
    """What EM maximizes, at first and after each iteration: the log-likelihood, plus any log prior."""
    converged: bool = True
    left_out: Mapping[str, str] = field(default_factory=dict, hash=False)
    """The columns that `learn` did not use, and why."""

    def __str__(self) -> str:
        method = f"{len(self.history) - 1} iterations of EM" if self.history else "counting"
        unfinished = "" if self.converged else ", which has not converged"
        fitted = f"Fitted to {self.rows:,} rows by {method}{unfinished}"
        reasons = ", ".join(f"{name} ({reason})" for name, reason in self.left_out.items())
        return f"{fitted}; log-likelihood {self.log_likelihood:.9g}{reasons and f'. Left out {reasons}'}"


class FittedModel(Model):
    """A model, with a `report` on its fitting."""

    report: Fit

    @classmethod
    def reporting(
        cls, report: Fit, factors: Iterable[Factor], domains: Mapping[str, Iterable[State]]
    ) -> "FittedModel":
        """A model of the factors that carries the report."""
        model = cls(factors, domains)
        vars(model).update(report=report)
        return model

    @property
    def parents(self) -> dict[str, list[str]]:
        """Each variable's parents, as `fit` takes them."""
        return {factor.child: list(factor.parents) for factor in self.factors if factor.child is not None}

    def __reduce__(self) -> tuple[Any, ...]:
        return FittedModel, super().__reduce__()[1], {"report": self.report}

    def __repr__(self) -> str:
        return f"{super().__repr__()[:-1]}. {self.report}>"
