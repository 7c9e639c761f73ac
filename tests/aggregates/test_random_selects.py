import os
from random import Random

import pytest
import selects

ROUNDS = 8 * int(os.environ.get("SQLVE_EXAMPLES", "1"))


@pytest.mark.engines("postgres")
@pytest.mark.parametrize("seed", range(ROUNDS))
def test_elimination_gives_the_engines_own_answer(bench, seed):
    random, engine = Random(seed), selects.forced(bench.tuned("default"))
    selects.make_tables(bench.execute, random)
    for _ in range(12):
        sql, is_ordered = selects.random_select(random)
        plan = selects.check(engine, bench.execute, sql, is_ordered)
        assert plan.eliminated, f"{plan.reason}: {sql}"
