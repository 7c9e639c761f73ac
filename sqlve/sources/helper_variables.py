"""Terms as variables of their own, whose definitions are taken apart into small factors."""

from collections.abc import Collection, Sequence
from typing import Any

from sqlve.compiler.sql.syntax import distinct_names
from sqlve.model import Factor
from sqlve.model.expressions.predicate import Predicate
from sqlve.planning.decomposition import Decomposition
from sqlve.planning.network import Network
from sqlve.sources.binding import Binding


class WithHelpers(Binding):
    """A bound model, and after its own variables one of `helpers` for each term."""

    def __init__(self, binding: Binding, terms: Sequence[Predicate]) -> None:
        wanted = [f"term {number}" for number in range(1, len(terms) + 1)]
        self.helpers = list(map(str, distinct_names(wanted, binding.names).values()))
        definitions = [
            Factor.define(helper, str(term), name=f"the expression {term}")
            for helper, term in zip(self.helpers, terms)
        ]
        super().__init__(binding.model.add(*definitions), binding.scratch, binding.catalog)
        self._determinants = {
            self.index[helper]: tuple(self.model.positions(term.variables))
            for helper, term in zip(self.helpers, terms)
        }
        self._own = binding.model

    def order(self, given: Any, last: Collection[str]) -> Any:
        """A decomposition is of the model without helpers. As a list, it leaves them to find their places."""
        if not isinstance(given, Decomposition):
            return given
        given.check_covers(self._own)
        return given.elimination_order(last)

    def network(self, *args: Any, **options: Any) -> Network:
        network = super().network(*args, **options)
        network.auxiliary |= self._determinants
        return network
