"""The passes down a tree: messages from the root, beliefs, and decoding."""

from collections.abc import Iterable

from sqlve.planning.network import Network, unit
from sqlve.planning.propagation import propagate
from sqlve.planning.steps import Op, Pick, Relation, Scope, Step, postorder, steps_of
from sqlve.planning.trees import join_all

ONLY_IF_SPARSE = 1e11  # a step estimated at more rows runs only if most of them are absent


class Downward:
    """The message to each node of a tree from all that is not under it, made when it is asked for.

    A message is the parent's message times the node's siblings, so nothing is divided, and since
    steps have few inputs a bucket of many costs no more than their number. Messages also keep
    the `carried` variables of the root, so that any belief can be joint with those.
    """

    def __init__(self, root: Relation, network: Network, op: Op, carried: Scope = frozenset()) -> None:
        self.root, self.network, self.op, self.carried = root, network, op, carried
        self.nodes = postorder([root])
        self.parent = {relation: step for step in steps_of(self.nodes) for relation in step.inputs}
        self.messages: dict[Relation, Relation | None] = {root: None}

    def to(self, node: Relation) -> Relation | None:
        """The message to a node, on part of its scope. None stands for one."""
        return propagate(node, self.messages, lambda child: [self.parent[child]], self._message)

    def _message(self, child: Relation) -> Relation | None:
        upward = self.parent[child]
        inputs = [relation for relation in upward.inputs if relation is not child]
        if (above := self.messages[upward]) is not None:
            inputs.insert(0, above)
        if not inputs:
            return None
        scope = child.scope | self.carried if self.carried else child.scope
        if len(inputs) == 1 and inputs[0].scope <= scope and not inputs[0].is_filter:
            return inputs[0]
        step = self._project(inputs, scope)
        usual = upward.work * self.network.cells(self.carried - upward.cluster)
        if step.work > 4 * usual + 1000 or upward.swept or upward.work > ONLY_IF_SPARSE:
            # Outside the child's rows the message is not needed, and it could be exponentially larger.
            tables = [relation for relation in inputs if not relation.is_filter]
            if not tables:
                return self._project([self.network.step(Op.RESTRICT, (unit(), child)), *inputs], scope)
            nearest = min(tables, key=lambda other: self.network.joined(child.scope, child.rows, other))
            within = self.network.step(Op.RESTRICT, (nearest, child))
            step = self._project([within, *(other for other in inputs if other is not nearest)], scope)
        return step

    def _project(self, inputs: list[Relation], scope: Scope) -> Step:
        network = self.network
        if len(inputs) > 2:
            inputs = list(join_all(network, self.op, inputs).inputs)
        present = inputs[0].scope.union(*[relation.scope for relation in inputs[1:]])
        return network.step(self.op, tuple(inputs), scope if scope <= present else scope & present)

    def belief(self, node: Relation, scope: Scope) -> Step:
        """The whole model, marginalized to part of a node's scope."""
        message = self.to(node)
        return self._project([node] if message is None else [node, message], scope)

    def joints(self, scopes: Iterable[Scope]) -> list[Step]:
        """The belief on each scope and the carried variables. Some node must have the rest of the scope."""
        holders: dict[int, list[Relation]] = {}
        for node in sorted(self.nodes, key=lambda node: (node.is_filter, node.rows)):
            for variable in node.scope:
                holders.setdefault(variable, []).append(node)

        def joint(own: Scope) -> Step:
            home = next(node for node in holders[min(own)] if own <= node.scope) if own else self.root
            if not home.is_filter:
                return self.belief(home, own | self.carried)
            step = self.parent[home]
            above = self.to(step)
            return self._project([*step.inputs, *([above] if above else [])], own | self.carried)

        return [joint(scope - self.carried) for scope in scopes]

    def marginals(self, variables: Iterable[int]) -> dict[int, Relation]:
        """The belief on each variable, taken from the smallest relation that has it."""
        home: dict[int, Relation] = {}
        for node in self.nodes:
            # No message can pass down through a step that projects, since it does not distribute over `op`.
            is_reached = node is self.root or self.parent[node].op is self.op
            if is_reached and not node.is_filter:
                for variable in node.scope:
                    if variable not in home or node.rows <= home[variable].rows:
                        home[variable] = node
        wanted = set(variables)
        return {v: self.belief(node, frozenset([v])) for v, node in home.items() if v in wanted}


def decode(root: Relation, op: Op) -> list[Pick]:
    """From the root down, a pick for each step that eliminates variables by `op`."""
    picks: list[Pick] = []
    stack: list[tuple[Relation, Pick | None]] = [(root, None)]
    while stack:
        step, given = stack.pop()
        if isinstance(step, Step):
            if step.op is op and step.cluster != step.scope:
                given = Pick(step, given)
                picks.append(given)
            stack += [(relation, given) for relation in step.inputs]
    return picks
