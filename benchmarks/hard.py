"""Hard models: sqlve beside pyAgrum, cotengra with NumPy, textbook SQL and toulbar2."""

import argparse
import tempfile
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import cases
from contenders import with_cotengra, with_pyagrum, with_sqlve, with_textbook_sql, with_toulbar2
from timing import Outcome, header, measure, row, speedups


def best_cotengra(case):
    greedy = measure(with_cotengra, case, "greedy")
    return min(greedy, measure(with_cotengra, case, "auto-hq", limit=greedy.seconds), key=lambda o: o.seconds)


PEERS = {
    "MAR": {"pyAgrum": partial(measure, with_pyagrum)},
    "PR": {"cotengra": best_cotengra, "textbook SQL": partial(measure, with_textbook_sql)},
    "MPE": {"toulbar2": partial(measure, with_toulbar2)},
}
TITLES = {"MAR": "All marginals", "PR": "log Z", "MPE": "MPE"}


def checked(outcome, expected, tolerance, limit=30.0):
    if outcome.failure or expected is None or cases.agree(outcome.answer, expected, tolerance):
        return outcome
    return Outcome(limit, failure=f"wrong in {outcome.seconds:.3g}")


def compare(questions, wanted):
    own, summary = {}, []
    for task, title in TITLES.items():
        peers = {name: peer for name, peer in PEERS[task].items() if wanted is None or name in wanted}
        pairs = {name: [] for name in peers}
        header(f"{title}, seconds", "sqlve", *(cell for name in peers for cell in (name, "ratio")))
        for case in (case for case in questions if case.task == task):
            own[case.name, task] = ours = checked(measure(with_sqlve, case), case.expected, case.tolerance)
            cells = []
            for name, peer in peers.items():
                theirs = checked(peer(case), ours.answer, 1e-4)  # the peers round more
                pairs[name].append((ours, theirs))
                cells += [theirs, theirs.seconds / ours.seconds]
            row(case.name, ours, *cells)
        summary += [(title, name, *speedups(found)) for name, found in pairs.items()]
    header("Question", "Peer", "Times faster where the peer takes 1 s or more (cases)", "Over all (cases)")
    for cells in summary:
        row(*cells)
    header("Question", "Times sqlve's own log Z (cases)")
    for task in "MAR", "MPE":
        ratios = [
            o.seconds / own[n, "PR"].seconds for (n, t), o in own.items() if t == task and (n, "PR") in own
        ]
        row(TITLES[task], f"{geometric_mean(ratios):.3g} ({len(ratios)})" if ratios else "-")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "corpus", nargs="?", type=Path, help="a folder with cases.jsonl; else models are generated"
    )
    parser.add_argument("--tier", nargs="+", default=["heavy"])
    parser.add_argument("--match", default="^(bif|uai)/", help="a regular expression on the ids of cases")
    parser.add_argument("--peers", nargs="*", help="run only these peers")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        found = options.corpus and cases.corpus(options.corpus, options.tier, options.match)
        compare(list(found or cases.generated(Path(folder))), options.peers)


if __name__ == "__main__":
    main()
