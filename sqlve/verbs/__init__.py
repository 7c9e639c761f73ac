"""A file for each algorithm, with its public function, its task and its answer.

Each verb takes `evidence` (for each variable a state, a set of states, or a likelihood for every state),
`engine` (from `connect`; by default DuckDB in memory) and `order`. In the examples, `rain` is the
network P(rain=yes) = 0.2, P(wet=yes | rain) = 0.9 or 0.1; `prices` has a cost for each size and
colour; and `unlike` says that a, b and c, each from 1 to 3, all differ.
"""
