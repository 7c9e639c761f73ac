"""The public names. The package loads this module on first use, so that `sqlve --help` is quick."""

from sqlve.compiler.algebra.semirings import Semiring
from sqlve.engines import Engine, connect
from sqlve.errors import EngineError, Impossible, InputError, SqlveError, TooLarge
from sqlve.explaining.explain import explain
from sqlve.explaining.plan import Plan
from sqlve.formats import (
    from_pgmpy,
    from_pyagrum,
    read_evidence,
    read_query,
    to_pgmpy,
    to_pyagrum,
)
from sqlve.learning.fitting import Fit, FittedModel, fit
from sqlve.model import Factor, Model, Variable, chain, sql
from sqlve.planning.decomposition import Decomposition
from sqlve.planning.orders.heuristics import Restarts
from sqlve.plot import Picture, plot_network, plot_plan, plot_tree
from sqlve.questions.decode import MostProbable, Optimum
from sqlve.questions.decompositions import bucket_tree, join_tree, read_decomposition
from sqlve.results.table import Table
from sqlve.scoring.score import Scores, score
from sqlve.storage.checking import check
from sqlve.storage.models import read, write
from sqlve.verbs.cluster_tree_elimination import ClusterTree, calibrate
from sqlve.verbs.registry import (
    best,
    count,
    counts,
    eliminate,
    log_partition,
    marginal_map,
    marginals,
    maximize,
    minimize,
    mpe,
    probability,
    query,
    sample,
    solutions,
)

__all__ = [
    "ClusterTree",
    "Decomposition",
    "Engine",
    "EngineError",
    "Factor",
    "Fit",
    "FittedModel",
    "Impossible",
    "InputError",
    "Model",
    "MostProbable",
    "Optimum",
    "Picture",
    "Plan",
    "Restarts",
    "Scores",
    "Semiring",
    "SqlveError",
    "Table",
    "TooLarge",
    "Variable",
    "best",
    "bucket_tree",
    "calibrate",
    "chain",
    "check",
    "connect",
    "count",
    "counts",
    "eliminate",
    "explain",
    "fit",
    "from_pgmpy",
    "from_pyagrum",
    "join_tree",
    "log_partition",
    "marginal_map",
    "marginals",
    "maximize",
    "minimize",
    "mpe",
    "plot_network",
    "plot_plan",
    "plot_tree",
    "probability",
    "query",
    "read",
    "read_decomposition",
    "read_evidence",
    "read_query",
    "sample",
    "score",
    "solutions",
    "sql",
    "to_pgmpy",
    "to_pyagrum",
    "write",
]
