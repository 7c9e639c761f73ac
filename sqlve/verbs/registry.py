"""The question that each verb asks, by the verb's name."""

from collections.abc import Callable

from sqlve.questions.clustering import Calibration
from sqlve.questions.question import Question
from sqlve.verbs.be_bel import LogPartition, Query
from sqlve.verbs.be_cpe import Probability
from sqlve.verbs.be_map import MarginalMap
from sqlve.verbs.be_mpe import Mpe
from sqlve.verbs.be_opt import Maximize, Minimize
from sqlve.verbs.bucket_elimination import Eliminate
from sqlve.verbs.cte_bel import Marginals
from sqlve.verbs.cte_cons import Solutions
from sqlve.verbs.cte_count import Count, StateCounts
from sqlve.verbs.elim_meu import Decide
from sqlve.verbs.exact_sampling import Sample
from sqlve.verbs.expectations.evidence_impact import Impact
from sqlve.verbs.expectations.expected_value import Expect
from sqlve.verbs.expectations.mutual_information import Information
from sqlve.verbs.k_best import Best

QUESTIONS: dict[str, Callable[..., Question]] = {
    "query": Query,
    "marginals": Marginals,
    "log_partition": LogPartition,
    "probability": Probability,
    "expect": Expect,
    "information": Information,
    "impact": Impact,
    "eliminate": Eliminate,
    "count": Count,
    "calibrate": Calibration,
    "counts": StateCounts,
    "mpe": Mpe,
    "marginal_map": MarginalMap,
    "minimize": Minimize,
    "maximize": Maximize,
    "best": Best,
    "decide": Decide,
    "solutions": Solutions,
    "sample": Sample,
}
