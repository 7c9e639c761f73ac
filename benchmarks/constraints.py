"""Plain rules; then counting beside Ganak and minimizing beside toulbar2, on a corpus of CNF and WCSP."""

import argparse
from pathlib import Path

import cases
import rules
from contenders import with_ganak, with_sqlve, with_toulbar2
from hard import checked
from timing import header, measure, row, speedups


def options_with_sqlve(case):
    import sqlve

    model = case.model()
    sqlve.count(sqlve.Model([]))

    def run():
        found = sqlve.counts(model)
        return [found[name][True] for name in model.variables]

    return run


def rule_with_sqlve(name):
    import sqlve

    build, ask, _ = rules.CASES[name]
    sqlve.count(sqlve.Model([]))
    return lambda: ask(build())


def time_rules():
    header("Rules written plainly", "Seconds")
    for name, (_, _, expected) in rules.CASES.items():
        row(name, checked(measure(rule_with_sqlve, name, limit=120), expected, 0))


def compare(title, name, questions, ours, theirs, *arguments):
    header(f"{title}, seconds", "log2 of the largest dense table", "sqlve", name, "ratio")
    pairs = {}
    for case in questions:
        own = checked(measure(ours, case), None if arguments else case.expected, case.tolerance)
        pairs[case.name, case.log2_table] = own, peer = (
            own,
            checked(measure(theirs, case, *arguments, limit=60), own.answer, 1e-6, 60),
        )
        row(case.name, case.log2_table, own, peer, peer.seconds / own.seconds)
    narrow = [pair for (_, log2_table), pair in pairs.items() if log2_table <= 21]
    return title, name, speedups(narrow)[0], *speedups(list(pairs.values()))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "corpus", type=Path, nargs="?", help="a folder with cases.jsonl; without one, only the rules"
    )
    parser.add_argument("--tier", nargs="+", default=["quick", "heavy"])
    options = parser.parse_args()
    time_rules()
    if options.corpus is None:
        parser.exit()
    formulas = list(cases.corpus(options.corpus, options.tier, "^cnf/"))
    costs = cases.corpus(options.corpus, options.tier, "^wcsp/.*OPT")
    feature_models = [case for case in formulas if case.path.name.startswith("fm_")]
    summary = [
        compare("Counting", "Ganak", formulas, with_sqlve, with_ganak),
        compare("Minimizing", "toulbar2", costs, with_sqlve, with_toulbar2),
        compare("Counts of each option", "Ganak", feature_models, options_with_sqlve, with_ganak, True),
    ]
    slow = "Times faster where the peer takes 1 s or more"
    header("Question", "Peer", f"{slow}, width to 20 (cases)", f"{slow} (cases)", "Over all (cases)")
    for cells in summary:
        row(*cells)
