"""The commands and their options."""

from argparse import Action, ArgumentParser, Namespace, RawDescriptionHelpFormatter
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from sqlve.errors import InputError, unknown

QUESTIONS = {
    "query": "the joint posterior of the VARIABLEs",
    "marginals": "the posterior of each VARIABLE, by default of all",
    "log-partition": "the natural logarithm of the evidence's probability, or of Z",
    "probability": "the probability of an event: NAME=STATE pairs, or SQL predicates",
    "expect": "the expected value of a SQL expression on variables",
    "information": "the bits that each VARIABLE, by default each unobserved one, tells about a TARGET",
    "impact": "the posterior of a TARGET with and without each observation",
    "mpe": "the most probable assignment of all variables",
    "marginal-map": "the most probable assignment of the VARIABLEs, with the others summed out",
    "sample": "exact draws given the evidence",
    "count": "the number of solutions, or of their projections on the VARIABLEs",
    "counts": "how many solutions extend each state of each VARIABLE, by default of all",
    "solutions": "the assignments that satisfy every constraint",
    "minimize": "the assignment of least cost",
    "maximize": "the assignment of greatest total, reading costs as gains",
    "best": "the k best assignments, by probability or by cost",
    "decide": "the policy for each decision that gives the greatest expected utility",
    "eliminate": "eliminate all but the VARIABLEs under any semiring",
}
PLANS = {
    "explain": "show the plan for a question, without running it",
    "sql": "print a SQL script that answers a question",
}
PLANNED = (*QUESTIONS, "calibrate", "score", "score-chain")
DIALECTS = "postgres, spark, databricks, trino, snowflake or bigquery"
TAKE_NO_VARIABLES = ("log-partition", "mpe", "sample", "solutions", "minimize", "maximize", "best", "decide")
PLOTS = {"marginals": "plot_network", "information": "plot_information", "impact": "plot_impact"}
PRINTED_ROWS = 200

EPILOG = """\
examples:
  sqlve query asia.bif lung -e smoke=yes -e xray=yes
  sqlve marginals asia.bif -e xray=yes -o asia.svg
  sqlve sql asia.bif query lung --dialect postgres

`sqlve COMMAND --help` lists a command's options.
exit codes: 2 wrong input, 3 impossible evidence, 4 over the budget, 5 engine failure, 130 stopped"""


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}; see `{self.prog} --help`")


class _Version(Action):
    def __call__(self, parser: ArgumentParser, *_: Any, **__: Any) -> None:
        from importlib.metadata import version  # slower to import than all the rest

        print(f"sqlve {version('sqlve')}")
        parser.exit()


def parse(argv: Sequence[str]) -> Namespace:
    if argv and not argv[0].startswith("-"):
        name = argv[0].replace("_", "-")
        if name not in COMMANDS:
            raise unknown("command", argv[0], COMMANDS, "sqlve")
        # Subparsers cannot take variables that come after an option.
        return command_parser(name).parse_intermixed_args(argv[1:])
    listed = "".join(f"\n  {name:<15}{summary}" for name, (summary, _) in COMMANDS.items())
    parser = _Parser(
        "sqlve",
        "%(prog)s COMMAND MODEL [VARIABLE ...] [-e NAME=STATE ...] [options]",
        f"Exact inference on discrete graphical models, compiled to SQL.\n\ncommands:{listed}",
        EPILOG,
        formatter_class=RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    parser.parse_known_args(argv)
    if argv:
        parser.error("the command comes first")
    parser.print_help()
    raise SystemExit


def command_parser(name: str) -> ArgumentParser:
    summary, add_arguments = COMMANDS[name]
    parser = _Parser(f"sqlve {name}", description=f"{summary[0].upper()}{summary[1:]}.", allow_abbrev=False)
    parser.set_defaults(command=name, query_file=None, output=None, to_table=None, format=None, schema=None)
    add_arguments(parser, name)
    _engine(parser)
    return parser


def _question(parser: ArgumentParser, name: str) -> None:
    _model(parser)
    if name == "probability":
        parser.add_argument("words", nargs="*", metavar="EVENT", help="NAME=STATE, or a SQL predicate")
    elif name == "expect":
        parser.add_argument("words", nargs="*", metavar="EXPRESSION", help="SQL, in quotes")
    elif name in ("information", "impact"):
        others = ", and then any variables" if name == "information" else ""
        parser.add_argument("words", nargs="*", metavar="TARGET", help=f"the variable of interest{others}")
    elif name not in TAKE_NO_VARIABLES:
        _variables(parser)
    _own_options(parser, [name])
    _evidence(parser)
    _output(parser, ", .svg or .png" if name in PLOTS else "")


def _plan(parser: ArgumentParser, name: str) -> None:
    _model(parser)
    _variables(parser, "a command, such as query or mpe, and its variables")
    add = parser.add_argument
    add("--verb", choices=PLANNED, metavar="COMMAND", help="the command, if a variable has its name")
    add("--schema", metavar="FILE", help="plan from CREATE TABLE statements, with no database")
    add("--dialect", help=f"of the SQL and of --schema: duckdb (default), {DIALECTS}")
    if name == "explain":
        add("--analyze", action="store_true", help="run the plan, and show actual rows and seconds")
        add("-o", "--output", metavar="FILE", help="save the plan as text, or as a picture in .svg or .png")
    else:
        add("--select", action="store_true", help="one SELECT, which can be a view, in place of a script")
        add("--dbt", metavar="FOLDER", help="write dbt models, in place of a script")
        add("--name", default="answer", help="the name of the last dbt model (default: answer)")
        add("-o", "--output", metavar="FILE", help="save the script")
    _own_options(parser, PLANNED)
    _events(parser, required=False)
    _evidence(parser)


def _aggregate(parser: ArgumentParser, _: str) -> None:
    parser.add_argument("model", nargs="?", metavar="FILE", help="a .sql file with one SELECT")
    parser.add_argument("-c", dest="select_text", metavar="SELECT", help="the SELECT, in place of a file")
    _output(parser)


def _calibrate(parser: ArgumentParser, name: str) -> None:
    _model(parser)
    _variables(parser, "variables of one cluster, whose belief is printed; without any, the clusters are")
    _own_options(parser, [name])
    _evidence(parser)
    _output(parser, " or, of the tree, .svg or .png")


def _score(parser: ArgumentParser, name: str) -> None:
    _model(parser)
    _source(parser)
    parser.add_argument("words", nargs="*", metavar="TARGET", help="a variable whose posterior is wanted")
    _own_options(parser, [name])
    _evidence(parser)
    _output(parser)


def _fit(parser: ArgumentParser, _: str) -> None:
    add = parser.add_argument
    add("model", metavar="STRUCTURE", help="a network to refit, or a TOML file with [parents]")
    _estimation(parser, prior=0)
    add("--experience", type=float, metavar="ROWS", help="how many rows the network's own tables are worth")
    add("--weight", metavar="COLUMN", help="how many times each row counts")
    add("--seed", type=int, default=0, help="for EM's starting point")
    _columns(parser)


def _learn(parser: ArgumentParser, _: str) -> None:
    add = parser.add_argument
    _estimation(parser, prior=0.5)
    add("target", nargs="?", metavar="TARGET", help="the column that is to be predicted")
    add("--variables", action="extend", nargs="+", metavar="COLUMN", help="default: all but identifiers")
    add("--method", default="hill-climb", help="hill-climb (default) or tree")
    add("--max-parents", type=int, metavar="N", help="of each variable (default: 4)")
    arc: dict[str, Any] = {"action": "append", "nargs": 2, "metavar": ("PARENT", "CHILD")}
    add("--require", **arc, help="an arc that the network must have")
    add("--forbid", **arc, help="an arc that it must not have")


def _estimation(parser: ArgumentParser, prior: float) -> None:
    add = parser.add_argument
    _source(parser)
    add("-o", "--output", metavar="FILE", required=True, help="the model file to write")
    cuts = "cut a numeric column into quantiles, as in age=8, or at edges, as in age=18,65 or age=18,"
    add("--bins", action="append", default=[], metavar="NAME=BINS", help=cuts)
    add("--prior", type=float, help=f"a count that is added to every cell (default: {prior})")
    add("--max-iterations", type=int, metavar="N", help="of EM (default: 200)")


def _score_chain(parser: ArgumentParser, name: str) -> None:
    _model(parser)
    _events(parser)
    _own_options(parser, [name])
    _output(parser)


def _fit_chain(parser: ArgumentParser, _: str) -> None:
    add = parser.add_argument
    _events(parser)
    add("--states", type=int, metavar="N", help="hidden states (default: the symbols are the states)")
    add("--start", dest="model", metavar="MODEL", help="a chain that Baum-Welch starts from")
    add("-o", "--output", metavar="FILE", required=True, help="the model file to write")
    add("--prior", type=float, default=0.0, help="a count that is added to every cell (default: 0)")
    add("--max-iterations", type=int, default=200, metavar="N", help="of Baum-Welch (default: 200)")
    add("--seed", type=int, help="for the random tables that it starts from")


def _events(parser: ArgumentParser, required: bool = True) -> None:
    """A plan has its source among its words, and has --order already."""
    add = parser.add_argument
    add("--id", required=required, metavar="COLUMN", help="which sequence an event belongs to")
    add("--symbol", required=required, metavar="COLUMN", help="what was observed")
    if required:
        add("--order", required=True, metavar="COLUMN", help="what orders the events, or a list such as a,b")
        _source(parser)


def _show(parser: ArgumentParser, _: str) -> None:
    _model(parser)
    add = parser.add_argument
    add("name", nargs="?", metavar="NAME", help="a variable or a factor; without it, the factors are listed")
    add("--limit", type=int, metavar="N", help=f"how many rows (default: {PRINTED_ROWS} as text, else all)")
    _output(parser)


def _check(parser: ArgumentParser, _: str) -> None:
    _model(parser)


def _convert(parser: ArgumentParser, _: str) -> None:
    _model(parser)
    parser.add_argument(
        "target", nargs="?", metavar="FILE", help="a .duckdb, .bif, .xmlbif, .net or .uai file"
    )
    parser.add_argument("-o", "--output", metavar="FILE", help="the same")


def _source(parser: ArgumentParser) -> None:
    parser.add_argument("source", metavar="SOURCE", help="a CSV or Parquet file, or a table of the engine")


def _columns(parser: ArgumentParser) -> None:
    meaning = "the column of a variable, if their names differ"
    parser.add_argument("--column", action="append", default=[], metavar="VARIABLE=COLUMN", help=meaning)


def _model(parser: ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a model file, or a model.toml")
    parser.add_argument("--model-format", metavar="NAME", help="its format, if the suffix does not tell")


def _variables(parser: ArgumentParser, meaning: str = "a variable of the model") -> None:
    parser.add_argument("words", nargs="*", metavar="VARIABLE", help=meaning)
    parser.add_argument("--query-file", metavar="FILE", help="more variables, from a UAI query file")


def _own_options(parser: ArgumentParser, names: Sequence[str]) -> None:
    add = parser.add_argument
    variables: dict[str, Any] = {"action": "extend", "nargs": "+", "default": [], "metavar": "VARIABLE"}
    if "query" in names:
        add("--given", **variables, help="make a conditional table, given each combination of these")
    if "expect" in names:
        add("--by", **variables, help="give an expectation for each combination of these")
    if "probability" in names:
        add("--event-file", metavar="FILE", help="constraints, such as a CNF, that make up the event")
        add("--log", action="store_true", help="give the natural logarithm of the probability")
    if "score" in names or "score-chain" in names:
        add("--keep", action="extend", nargs="+", default=[], metavar="COLUMN", help="columns to copy")
    if "score-chain" in names:
        add("--no-posterior", dest="posterior", action="store_false", help="leave out each state's column")
        add("--no-path", dest="path", action="store_false", help="leave out the most probable path")
    if "score" in names:
        add("--complete", action="store_true", help="add each row's most probable completion")
        add("--expect", action="append", default=[], metavar="NAME=SQL", help="add an expected value")
        _columns(parser)
    if "calibrate" in names:
        add("--task", help="the same as --semiring (default: probability)")
        add("--map", action="append", metavar="VARIABLE", help="a variable that the task map maximizes")
        add("--max-separator", type=int, metavar="N", help="merge clusters that share more than N variables")
    if "best" in names:
        add("-k", type=int, default=10, help="how many of the best (default: 10)")
    if "solutions" in names:
        add("--limit", type=int, metavar="N", help="how many solutions (default: all)")
    if "sample" in names:
        add("-n", type=int, default=10, help="how many draws (default: 10)")
        add("--seed", type=int, help="makes the draws repeat")
    if not {"eliminate", "marginals", "calibrate", "score"}.isdisjoint(names):
        built_in = (
            "sum_product (the default of eliminate), probability, max_product, max, map, min_sum, cost, "
            "max_sum, count, boolean or consistency"
        )
        add("--semiring", metavar="NAME", help=built_in)
        add("--marginalize", metavar="AGGREGATE", help="your own semiring's aggregate, such as MAX")
        add("--combine", metavar="SQL", help="its product of a and b, such as 'LEAST(a, b)'")
        add("--one", type=float, default=1.0, help="the neutral value of that product (default: 1)")


def _evidence(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("evidence and order").add_argument
    many: dict[str, Any] = {"action": "append", "default": [], "metavar": "NAME=STATE"}
    add("-e", "--evidence", **many, help="observe a state; name a variable again for any of several states")
    add("--do", **many, help="intervene: set a state, or with :WEIGHT each state's probability")
    many["metavar"] = "NAME=STATE:WEIGHT"
    add("-l", "--likelihood", **many, help="the likelihood of a state; give one for every state")
    add("--evidence-file", metavar="FILE", help="evidence from a .json, .csv or UAI file")
    heuristics = "min_fill, weighted_min_fill, min_neighbors, min_weight, max_cardinality"
    add("--order", default="auto", help=f"auto (default), {heuristics}, a list such as a,b,c, or a .td file")


def _output(parser: ArgumentParser, pictures: str = "") -> None:
    add = parser.add_argument_group("output").add_argument
    add("--format", choices=("table", "csv", "json", "uai"), help="default: by the suffix of -o, or table")
    add("-o", "--output", metavar="FILE", help=f"save the answer, such as in .csv, .json, .parquet{pictures}")
    add("--verbatim", action="store_true", help="in CSV, put no ' before a label that looks like a formula")
    add("--to-table", metavar="NAME", help="save the answer as a table in the engine's database")
    add("--overwrite", action="store_true", help="replace that table if it exists")


def _engine(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("engine").add_argument
    add("--engine", metavar="URL", help="a DuckDB file, postgresql://... or sc://... (default: in memory)")
    add("--scratch", metavar="SCHEMA", help="where intermediate tables go")
    add("--memory-limit", metavar="SIZE", help="such as 400MB; what does not fit spills to disk")
    add("--threads", type=int, metavar="N", help="default: one for each core")
    add("--temp-directory", metavar="DIR", help="where to spill")
    add("--max-work", type=float, metavar="ROWS", help="refuse a plan that joins more rows")
    add("--max-disk", metavar="SIZE", help="refuse a plan whose tables take more room")
    add("-q", "--quiet", action="store_true", help="show no progress")


COMMANDS: dict[str, tuple[str, Callable[[ArgumentParser, str], None]]] = {
    **{name: (summary, _question) for name, summary in QUESTIONS.items()},
    "aggregate": ("answer a SELECT over joins, by elimination where that is faster", _aggregate),
    "calibrate": ("pass messages both ways along a cluster tree", _calibrate),
    "score": ("a posterior for each row of a table or file", _score),
    "fit": ("estimate a network's tables from rows", _fit),
    "learn": ("find a network's arcs and tables from rows", _learn),
    "score-chain": ("decode each sequence in a table or file of events", _score_chain),
    "fit-chain": ("estimate a Markov chain or a hidden Markov model from events", _fit_chain),
    **{name: (summary, _plan) for name, summary in PLANS.items()},
    "show": ("a model's factors, or the table of one", _show),
    "check": ("report all the problems of a model", _check),
    "convert": ("write a model in another format", _convert),
}
