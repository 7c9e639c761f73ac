"""The public names. The package loads this module on first use, so that `sqlve --help` is quick."""

from sqlve.compiler.semirings import Semiring
from sqlve.engines import Engine, connect
from sqlve.errors import EngineError, Impossible, InputError, SqlveError, TooLarge
from sqlve.formats import (
    from_pgmpy,
    from_pyagrum,
    read_evidence,
    read_query,
    to_pgmpy,
    to_pyagrum,
)
from sqlve.inference.assignments import MostProbable, Optimum
from sqlve.inference.calibration import ClusterTree, calibrate
from sqlve.inference.decompositions import bucket_tree, join_tree, read_decomposition
from sqlve.inference.plan import Plan
from sqlve.inference.table import Table
from sqlve.inference.verbs import (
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
from sqlve.learning import Fit, FittedModel, Scores, explain, fit, score
from sqlve.model import Factor, Model, Variable, chain, sql
from sqlve.planning.decomposition import Decomposition
from sqlve.planning.orders import Restarts
from sqlve.plot import Picture, plot_network, plot_plan, plot_tree
from sqlve.storage.checking import check
from sqlve.storage.models import read, write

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
