"""The last SELECTs of `information` and `impact`."""

from math import log

from sqlve.compiler.sql.syntax import (
    Expr,
    bit_or,
    call,
    cast,
    column,
    columns,
    descending,
    fill,
    join,
    literal,
    over,
    select,
)
from sqlve.compiler.steps import answers
from sqlve.compiler.steps.answers import Reading
from sqlve.compiler.steps.levels import Pool
from sqlve.compiler.steps.run import Run
from sqlve.planning.steps import Relation

INFORMATION = ("variable", "bits")
IMPACT = ("variable", "state", "probability", "probability_without")
_WHICH = ("position", "variable")

# Where every pair of states is possible, adding 1 / ratio - 1 to each logarithm changes nothing in all.
# It makes each term positive, so that the rounding of likely states does not drown a rare target.
_NATS = """CASE WHEN COUNT(*) = COUNT(DISTINCT :own) * COUNT(DISTINCT :target)
    THEN SUM(CASE WHEN ABS(t.ratio - 1) < 1e-11 THEN 0e0
        ELSE t.p * (LN(t.ratio) - (t.ratio - 1) / t.ratio) END)
    ELSE GREATEST(SUM(t.p * LN(t.ratio)), 0e0) END"""


def bits(run: Run, position: int, variable: int, target: int, belief: Relation) -> Expr:
    """The mutual information of two variables, from their belief."""
    view, layout = run.rows(belief), run.layout
    outputs = {"position": literal(position), "variable": literal(run.network.names[variable])}
    names = layout.labelled.get(variable, "own"), layout.labelled.get(target, "target")
    for name, found in zip(names, (variable, target)):
        outputs[name] = layout.cell(found, "t") if found in view.scope else literal(0)
    return _bits(select({**outputs, "v": column(layout.value, "t")}, view.query), *names)


def pooled_bits(pool: Pool, asked: Expr, target: int) -> Expr:
    """The same for all the beliefs `f` of a table, which are in the pool. Keys stand for the states."""
    word, _, mask = pool.layout.fields[target]
    keys = [column(f"k{index}", "t") for index in pool.words]
    keys[word] = fill(":key - (:key & :mask)", key=keys[word], mask=mask)
    cells = {"own": bit_or(keys), "target": pool.layout.cell(target, "t"), "v": column("v", "t")}
    rows = select(columns(_WHICH, "a") | cells, pool.cells, joins=[join(asked, "a", [fill("a.f = t.f")])])
    return _bits(rows, "own", "target")


def _bits(beliefs: Expr, own: str, target: str) -> Expr:
    """For each position, from the logarithm `v` of the belief in each pair of states of two columns."""

    def total(*within: str) -> Expr:
        return over(fill("SUM(t.p)"), columns(["position", *within], "t").values())

    keys = columns([*_WHICH, own, target], "t")
    top = over(fill("MAX(t.v)"), [column("position", "t")])
    shares = select({**keys, "p": fill("EXP(t.v - :top)", top=top)}, beliefs)
    ratio = fill("(t.p / :own) * (:whole / :target)", own=total(own), whole=total(), target=total(target))
    # A smaller share adds nothing that a double would show, and its products could underflow.
    ratios = select({**keys, "p": column("p", "t"), "ratio": ratio}, shares, where=[fill("t.p > 1e-250")])
    nats = fill(_NATS, own=column(own, "t"), target=column(target, "t"))
    found = fill(":nats / SUM(t.p) / :ln2", nats=nats, ln2=log(2))
    return select({**columns(_WHICH, "t"), "bits": found}, ratios, group=list(columns(_WHICH, "t").values()))


def no_bits() -> Expr:
    types = {"position": "INT", "variable": "VARCHAR", "bits": "DOUBLE"}
    return select({name: cast(literal(None), kind) for name, kind in types.items()}, limit=0)


def greatest_first(gathered: Expr) -> Expr:
    order = [_falling(column("bits", "t")), column("position", "t")]
    return select(columns(INFORMATION, "t"), gathered, order=order)


def _falling(amount: Expr) -> Expr:
    """A sort key under which amounts that differ only by rounding tie."""
    return descending(call("ROUND", fill("LN(:amount + 1e-300)", amount=amount), literal(9)))


def posterior(run: Run, target: int, root: Relation, position: int, without: str) -> Expr:
    """A row for each state of the target. `without` is the variable whose observation is left out."""
    rows = answers.by_state(run, target, position, root, Reading.PROBABILITY, "DOUBLE")
    return select({**columns(["position", "code", "state", "v"], "t"), "variable": literal(without)}, rows)


def compared(posteriors: Expr) -> Expr:
    """Each `posterior` beside that of position 0, the observations that change it most first."""
    change = over(fill("SUM(ABS(t.v - w.v))"), [column("position", "t")])
    cells = columns(["position", "code", "variable", "state"], "t")
    cells |= {"probability": column("v", "w"), "probability_without": column("v", "t"), "moved": change}
    whole = join(posteriors, "w", [fill("w.position = 0"), fill("w.state = t.state")])
    rows = select(cells, posteriors, joins=[whole], where=[fill("t.position > 0")])
    order = [descending(call("ROUND", column("moved", "t"), literal(12)))]
    order += columns(["position", "code", "state"], "t").values()
    return select(columns(IMPACT, "t"), rows, order=order)
