"""The public names. The package loads this module on first use, so that `sqlve --help` is quick."""

from sqlve.aggregates.verb import aggregate
from sqlve.compiler.algebra.semirings import Semiring
from sqlve.engines import Engine, connect
from sqlve.errors import EngineError, Impossible, InputError, SqlveError, TooLarge
from sqlve.explaining.aggregate_plan import AggregatePlan
from sqlve.explaining.explain import explain
from sqlve.explaining.plan import Plan
from sqlve.explaining.show import FactorViewer, show
from sqlve.formats import (
    from_pgmpy,
    from_pyagrum,
    read_evidence,
    read_query,
    to_pgmpy,
    to_pyagrum,
)
from sqlve.learning.arcs.structure_learning import learn
from sqlve.learning.fitting import fit
from sqlve.learning.report import Fit, FittedModel
from sqlve.model import Factor, Model, Variable, chain, sql
from sqlve.model.chain import Chain
from sqlve.planning.decomposition import Decomposition
from sqlve.planning.orders.heuristics import Restarts
from sqlve.plot import Picture, plot_impact, plot_information, plot_network, plot_plan, plot_tree
from sqlve.questions.decode import MostProbable, Optimum
from sqlve.questions.decompositions import bucket_tree, join_tree, read_decomposition
from sqlve.results.table import Table
from sqlve.scoring.score import Scores, score
from sqlve.sequences.fit_chain import FittedChain, fit_chain
from sqlve.sequences.score_chain import score_chain
from sqlve.storage.checking import check
from sqlve.storage.models import read, write
from sqlve.verbs.be_bel import log_partition, query
from sqlve.verbs.be_cpe import probability
from sqlve.verbs.be_map import marginal_map
from sqlve.verbs.be_mpe import mpe
from sqlve.verbs.be_opt import maximize, minimize
from sqlve.verbs.bucket_elimination import eliminate
from sqlve.verbs.cluster_tree_elimination import ClusterTree, calibrate
from sqlve.verbs.cte_bel import marginals
from sqlve.verbs.cte_cons import solutions
from sqlve.verbs.cte_count import count, counts
from sqlve.verbs.elim_meu import Strategy, decide
from sqlve.verbs.exact_sampling import sample
from sqlve.verbs.expectations.evidence_impact import impact
from sqlve.verbs.expectations.expected_value import expect
from sqlve.verbs.expectations.mutual_information import information
from sqlve.verbs.k_best import best

Factor.viewer = FactorViewer()

__all__ = [
    "AggregatePlan",
    "Chain",
    "ClusterTree",
    "Decomposition",
    "Engine",
    "EngineError",
    "Factor",
    "Fit",
    "FittedChain",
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
    "Strategy",
    "Table",
    "TooLarge",
    "Variable",
    "aggregate",
    "best",
    "bucket_tree",
    "calibrate",
    "chain",
    "check",
    "connect",
    "count",
    "counts",
    "decide",
    "eliminate",
    "expect",
    "explain",
    "fit",
    "fit_chain",
    "from_pgmpy",
    "from_pyagrum",
    "impact",
    "information",
    "join_tree",
    "learn",
    "log_partition",
    "marginal_map",
    "marginals",
    "maximize",
    "minimize",
    "mpe",
    "plot_impact",
    "plot_information",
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
    "score_chain",
    "show",
    "solutions",
    "sql",
    "to_pgmpy",
    "to_pyagrum",
    "write",
]
