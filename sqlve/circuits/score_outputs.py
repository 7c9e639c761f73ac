"""The columns that `score` gives, and the SELECT that makes them from each row's answers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from sys import float_info

from sqlglot import exp

from sqlve.circuits.projections import completion_column, probability_column
from sqlve.compiler.algebra.numbers import Scaled
from sqlve.compiler.sql.syntax import (
    FENCED,
    Expr,
    Name,
    add,
    call,
    column,
    columns,
    distinct_names,
    fill,
    literal,
    select,
)
from sqlve.model import State
from sqlve.model.labels import state_text

STATUSES = ("ok", "impossible", "unknown_state")


def _weighed(amount: State, share: Expr) -> Expr:
    """PostgreSQL takes a product that underflows for an error."""
    assert isinstance(amount, float)
    product = fill(":amount * :share", amount=amount, share=share)
    if not 0 < abs(amount) < 1:
        return product
    least = float_info.min / abs(amount)
    return fill(
        "CASE WHEN :share > :least THEN :product ELSE 0e0 END", share=share, least=least, product=product
    )


@dataclass(frozen=True)
class Outputs:
    """Statements use short names of their own. `kept` maps those to the user's columns."""

    variables: Sequence[str]
    kept: Mapping[str, str]
    targets: Mapping[int, Sequence[State]]
    completed: Sequence[int]
    is_normalized: bool
    expected: Mapping[str, Mapping[int, Sequence[State]]]
    """For each expectation, the states of the helper variables whose sum it is of."""

    @cached_property
    def posteriors(self) -> dict[int, Sequence[State]]:
        """The states of each variable whose posterior is needed."""
        return dict(chain(self.targets.items(), *(terms.items() for terms in self.expected.values())))

    def shares(self, variable: int) -> list[str]:
        return [probability_column(variable, code) for code in range(len(self.posteriors[variable]))]

    @property
    def answers(self) -> list[str]:
        """What is worked out for each row. `log_p` is NULL if the row is impossible."""
        shares = [name for variable in self.posteriors for name in self.shares(variable)]
        return ["log_p", *shares, *map(completion_column, self.completed)]

    def finished(self, answers: Expr, carried: Sequence[str]) -> exp.Select:
        """Give each row its status, and a row that is not ok nothing else."""
        cells, topped = columns(self.answers, "t"), select({}, answers)
        topped.set(FENCED, True)
        for variable, states in self.targets.items() if self.is_normalized else ():
            shares, top = columns(self.shares(variable), "t").values(), f"top{variable}"
            greatest = call("GREATEST", *shares, literal(0.0))
            topped.append("expressions", exp.alias_(greatest, top))
            best = [
                exp.If(this=Scaled().ties(share, column(top, "t")), true=literal(state))
                for share, state in zip(shares, states)
            ]
            cells[f"best{variable}"] = exp.Case(ifs=best)
        for index, terms in enumerate(self.expected.values()):
            weighed = [
                _weighed(amount, cells.pop(share))
                for variable, states in terms.items()
                for amount, share in zip(states, self.shares(variable))
            ]
            cells[f"expected{index}"] = add(weighed)
        if_ok = "CASE WHEN t.known >= 0 AND t.log_p IS NOT NULL THEN :value END"
        cells = {name: fill(if_ok, value=value) for name, value in cells.items()}
        status = "CASE WHEN t.known < 0 THEN :unknown WHEN t.log_p IS NULL THEN :impossible ELSE :ok END"
        cells["status"] = fill(status, **dict(zip(("ok", "impossible", "unknown"), STATUSES)))
        return select(columns(carried, "t") | cells, topped)

    def renamed(self, cells: Mapping[str, Expr]) -> dict[str, Expr]:
        """The finished cells in order, under the names that the user sees."""
        return {found: cells[own] for own, (_, found) in self.names.items()}

    @cached_property
    def names(self) -> dict[str, tuple[str, Name]]:
        """For each finished column, in order, the name that it should have and the one that it has."""
        wanted = dict(self.kept)
        prefix, total = ("p", "log_p") if self.is_normalized else ("value", "value")
        for variable, states in self.targets.items():
            name = self.variables[variable]
            for own, state in zip(self.shares(variable), states):
                wanted[own] = f"{prefix}_{name}_{state_text(state)}"
            if self.is_normalized:
                wanted[f"best{variable}"] = f"best_{name}"
        wanted |= {f"expected{index}": name for index, name in enumerate(self.expected)}
        wanted |= {completion_column(v): f"filled_{self.variables[v]}" for v in self.completed}
        wanted |= {"log_p": total, "status": "status"}
        return shown_names(wanted, self.kept)


def shown_names(wanted: Mapping[str, str], kept: Mapping[str, str]) -> dict[str, tuple[str, Name]]:
    """For each column, the name that it should have and one that no other has."""
    found: dict[str, tuple[str, Name]] = {}
    taken, asked = set[str](), set[str]()
    claimed = {name.casefold() for name in wanted.values()}
    for own in sorted(wanted, key=kept.__contains__):  # a kept column gives way
        name = wanted[own]
        clashes = name.casefold() in taken or not name or "\0" in name
        chosen = distinct_names([name], taken | claimed)[name] if clashes else Name(name)
        found[own] = str(chosen) if name in asked else name, chosen
        taken.add(chosen.casefold())
        asked.add(found[own][0])
    return {own: found[own] for own in wanted}
