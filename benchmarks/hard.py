"""Hard models: sqlve beside pyAgrum, cotengra with NumPy, textbook SQL and toulbar2."""

import argparse
import sys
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


def ask(case, peers):
    """sqlve's outcome, and that of each peer."""
    print(case.name, case.task, file=sys.stderr)
    ours = checked(measure(with_sqlve, case), case.expected, case.tolerance)
    return ours, [checked(peer(case), ours.answer, 1e-4) for peer in peers.values()]  # the peers round more


def compare(questions, wanted):
    peers = {task: {n: p for n, p in PEERS[task].items() if wanted is None or n in wanted} for task in PEERS}
    # Model by model, so that a slow spell of the machine meets both sides of each ratio.
    outcomes = {
        (case.name, case.task): ask(case, peers[case.task])
        for case in sorted(questions, key=lambda case: case.name.casefold())
        if case.task in peers
    }
    own, summary = {key: ours for key, (ours, _) in outcomes.items()}, []
    for task, title in TITLES.items():
        asked = {name: found for (name, t), found in outcomes.items() if t == task}
        header(f"{title}, seconds", "sqlve", *(cell for peer in peers[task] for cell in (peer, "ratio")))
        for name, (ours, others) in asked.items():
            row(name, ours, *(cell for theirs in others for cell in (theirs, theirs.seconds / ours.seconds)))
        for at, peer in enumerate(peers[task]):
            summary.append((title, peer, *speedups([(ours, others[at]) for ours, others in asked.values()])))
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
