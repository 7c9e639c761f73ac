"""sqlve and its peers. Each prepares a case, untimed, and returns the function that answers it."""

import gzip
import math
import tempfile
import warnings
from pathlib import Path

import numpy as np


def with_sqlve(case):
    import sqlve

    model, evidence = case.model(), case.evidence
    sqlve.marginals(sqlve.Model([], {"x": [0]}), engine=sqlve.connect())  # so that lazy imports are done

    def marginals():
        found = sqlve.marginals(model, evidence=evidence)
        return {name: list(found[name].values()) for name in model.variables}

    def least_cost():
        try:
            return sqlve.minimize(model).cost
        except sqlve.Impossible:
            return None

    return {
        "PR": lambda: sqlve.log_partition(model, evidence=evidence),
        "MAR": marginals,
        "MPE": lambda: sqlve.mpe(model, evidence=evidence).log_value,
        "COUNT": lambda: sqlve.count(model),
        "OPT": least_cost,
    }[case.task]


def with_pyagrum(case):
    import pyagrum
    from pyagrum.markov_random_field import ShaferShenoyMRFInference

    import sqlve

    model = case.model()
    network = sqlve.to_pyagrum(model)
    inference = pyagrum.LazyPropagation if isinstance(network, pyagrum.BayesNet) else ShaferShenoyMRFInference

    def run():
        engine = inference(network)
        engine.setEvidence({name: str(state) for name, state in case.evidence.items()})
        engine.makeInference()
        return {name: engine.posterior(name).tolist() for name in model.variables}

    return run


def sliced_arrays(case):
    """The factors as arrays, with the evidence sliced out and barren variables dropped."""
    from sqlve.formats.libraries import tensors

    model = case.model()
    fixed = {name: 0 for name, variable in model.variables.items() if len(variable.states) == 1}
    fixed |= {name: model.variables[name].states.index(state) for name, state in case.evidence.items()}
    parents = {factor.child: factor.parents for factor in model.factors if factor.child}
    needed = list(case.evidence)
    for name in needed:
        needed += [parent for parent in parents.get(name, ()) if parent not in needed]
    arrays = [
        (
            [name for name in scope if name not in fixed],
            values[tuple(fixed.get(name, slice(None)) for name in scope)],
        )
        for factor, (scope, values) in zip(model.factors, tensors(model))
        if factor.child is None or factor.child in needed
    ]
    unused = (
        model.variables.keys() - fixed.keys() - {name for factor in model.factors for name in factor.scope}
    )
    return arrays + [([name], np.ones(len(model.variables[name].states))) for name in unused]


def with_cotengra(case, search):
    import cotengra

    warnings.filterwarnings("ignore", module="cotengra")
    arrays = sliced_arrays(case)
    constant = sum(math.log(values) for scope, values in arrays if not scope)
    scopes, tables = zip(*((scope, values) for scope, values in arrays if scope))

    def run():
        optimize = cotengra.RandomGreedyOptimizer(max_repeats=64, seed=1, parallel=False)
        tree = cotengra.array_contract_tree(
            scopes, (), shapes=[t.shape for t in tables], optimize=optimize if search == "greedy" else search
        )
        if tree.max_size() > 2**30:
            raise MemoryError
        mantissa, exponent = tree.contract(tables, strip_exponent=True)
        return float(math.log(mantissa) + exponent * math.log(10) + constant)

    return run


def with_textbook_sql(case):
    """One min-fill order, one statement per bucket, one column per variable, and one scale per table."""
    import duckdb
    import pyarrow as pa

    from sqlve.planning.orders.heuristics import heuristic_order, primal_graph

    arrays = sliced_arrays(case)

    def run():
        db, log_z, tables, numbers, sizes = duckdb.connect(), 0.0, [], {}, {}
        for index, (names, values) in enumerate(arrays):
            scope = [numbers.setdefault(name, len(numbers)) for name in names]
            sizes |= zip(scope, values.shape)
            if not scope:
                log_z += math.log(values)
                continue
            keys = values.nonzero()
            db.register(
                "rows",
                pa.table({f"x{v}": k.astype("int16") for v, k in zip(scope, keys)} | {"p": values[keys]}),
            )
            db.execute(f"CREATE TEMP TABLE f{index} AS FROM rows")
            tables.append((f"f{index}", set(scope), 1.0))
        graph = primal_graph(scope for _, scope, _ in tables)
        for variable in heuristic_order("min_fill", graph, sizes, dict.fromkeys(graph, 0)):
            bucket = [table for table in tables if variable in table[1]]
            tables = [table for table in tables if variable not in table[1]]
            joined, seen = bucket[0][0], set(bucket[0][1])
            for name, scope, _ in bucket[1:]:
                joined += f" JOIN {name} USING ({', '.join(f'x{v}' for v in scope & seen)})"
                seen |= scope
            keys = "".join(f"x{v}, " for v in sorted(seen - {variable}))
            product = " * ".join(f"({name}.p * {scale:.17e})" for name, _, scale in bucket)
            message = f"SELECT {keys}SUM({product}) AS p FROM {joined} GROUP BY ALL"
            db.execute(f"CREATE TEMP TABLE m{variable} AS {message}")
            [(largest,)] = db.execute(f"SELECT MAX(p) FROM m{variable}").fetchall()
            db.execute(";".join(f"DROP TABLE {name}" for name, _, _ in bucket))
            log_z += math.log(largest)
            tables.append((f"m{variable}", seen - {variable}, 1 / largest))
        return log_z

    return run


def with_toulbar2(case):
    import pytoulbar2

    solver = pytoulbar2.CFN(resolution=7 if case.task == "MPE" else 0, vac=1)
    if case.task == "OPT":
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, case.path.name.removesuffix(".gz"))
            path.write_bytes(
                (gzip.decompress if case.path.suffix == ".gz" else bytes)(case.path.read_bytes())
            )
            solver.Read(str(path))
        return lambda: (found := solver.Solve()) and round(found[1])

    from sqlve.formats.libraries import tensors

    # As costs, since from a UAI file it may choose an assignment of weight zero.
    model = case.model()
    arrays = list(tensors(model))
    for position, (name, variable) in enumerate(model.variables.items()):
        solver.AddVariable(f"x{position}", range(len(variable.states)))
        if name in case.evidence:
            arrays.append(([name], np.array([float(s == case.evidence[name]) for s in variable.states])))
    for scope, values in arrays:
        costs = [-math.log(value) if value else solver.Top for value in values.ravel().tolist()]
        solver.AddFunction(model.positions(scope), costs)

    def run():
        chosen = dict(zip(model.variables, solver.Solve()[0]))
        return sum(math.log(values[tuple(chosen[name] for name in scope)]) for scope, values in arrays)

    return run


def with_ganak(case, per_option=False):
    """With `per_option`, one more count for each variable, with that variable true."""
    import pyganak

    model = case.model()
    clauses, weights = [], {}
    for factor in model.factors:
        rows, variables = factor.source, list(map(int, factor.scope))
        if rows.values is None:
            clauses.append(
                [-variable if state else variable for variable, state in zip(variables, rows.key(0))]
            )
        elif model.over is None or factor.scope[0] in model.over:
            weights |= {
                variables[0] * (1 if rows.key(i)[0] else -1): float(p) for i, p in enumerate(rows.values)
            }

    def count(*units):
        counter = pyganak.WeightedCounter() if case.task == "PR" else pyganak.Counter()
        counter.new_vars(len(model.variables))
        counter.add_clauses([*clauses, *units])
        for literal, weight in weights.items() if case.task == "PR" else ():
            counter.set_lit_weight(literal, weight)
        if model.over is not None:
            counter.set_sampling_set(list(map(int, model.over)))
        return math.log(counter.count()) if case.task == "PR" else counter.count()

    return (lambda: [count([int(name)]) for name in model.variables]) if per_option else count
