"""The UAI competition's models, evidence and queries."""

import re

from sqlve.errors import InputError
from sqlve.formats.faults import expected
from sqlve.formats.files import PathLike, as_path, naming, read_text
from sqlve.formats.limits import CellBudget
from sqlve.formats.numerals import weights
from sqlve.formats.words import Words
from sqlve.model import Factor, Kind, Model, Rows
from sqlve.model.rows import every_key


def parse(text: str) -> Model:
    words = _words(text)
    [kind] = words.take(1, "BAYES or MARKOV")
    if kind.upper() not in ("BAYES", "MARKOV"):
        raise words.error(expected("BAYES or MARKOV", kind))
    domains = words.domains(words.integer("the number of variables"))
    scopes = [
        words.scope(words.integer("the size of a scope"), len(domains))
        for _ in range(words.integer("the number of tables"))
    ]
    names = list(map(str, range(len(domains))))
    factors = _tables(words, scopes, names, domains)
    words.finish(f"{len(scopes)} tables")
    return Model(factors, dict(zip(names, domains)))


def _tables(
    words: Words, scopes: list[list[int]], names: list[str], domains: list[tuple[int, ...]]
) -> list[Factor]:
    sizes, budget = list(map(len, domains)), CellBudget()
    # Relational models repeat a few tables thousands of times, so each is converted and checked once.
    known: dict[tuple[tuple[int, ...], str], Factor] = {}
    factors = []
    for number, scope in enumerate(scopes):
        shape, variables = tuple([sizes[v] for v in scope]), [names[v] for v in scope]
        count = words.integer("the size of a table")
        start = words.position
        entries = words.take(count, "the entries of a table")
        key = (shape, " ".join(entries))
        if key in known:
            factors.append(known[key].on(*variables))
            continue
        try:
            wanted = budget.rows(shape, f"table {number}")
        except InputError as error:
            raise words.error(error, start - 1) from None
        if count != wanted:
            raise words.error(f"table {number} has {count} entries, but its scope needs {wanted}", start - 1)
        values = weights(entries, lambda entry: words.line_of(start + entry))  # noqa: B023
        rows = Rows(tuple(domains[v] for v in scope), every_key(shape), values)
        known[key] = Factor.from_rows(Kind.WEIGHTS, variables, rows)
        factors.append(known[key])
    return factors


def read_evidence(path: PathLike) -> dict[str, int]:
    """The observations in a UAI evidence file.

    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "grid.uai.evid")
    ...     _ = path.write_text("2  4 1  0 2")
    ...     read_evidence(path)
    {'4': 1, '0': 2}
    """
    path = as_path(path)
    with naming(path):
        words = _words(read_text(path))
        # A count and its pairs are an odd number of words, so an even number starts with a sample count.
        if len(words.all) % 2 == 0 and words.all[:1] == ["1"]:
            words.take(1, "the number of samples")
        count = words.integer("the number of observed variables")
        numbers = words.integers(2 * count, "a variable and its state")
        words.finish(f"{count} observations (a file may hold only one sample)")
        evidence: dict[str, int] = {}
        for pair, (variable, state) in enumerate(zip(numbers[::2], numbers[1::2])):
            if evidence.setdefault(str(variable), state) != state:
                position = words.position - 2 * (count - pair)
                raise words.error(f"variable {variable} is observed in two states", position)
        return evidence


def read_query(path: PathLike) -> list[str]:
    """The variables in a UAI query file, in the file's order.

    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "grid.uai.query")
    ...     _ = path.write_text("2 7 3")
    ...     read_query(path)
    ['7', '3']
    """
    path = as_path(path)
    with naming(path):
        words = _words(read_text(path))
        variables = words.integers(words.integer("the number of query variables"), "a query variable")
        if len(set(variables)) < len(variables):
            raise words.error("a query variable is listed twice")
        words.finish(f"{len(variables)} variables")
        return list(map(str, variables))


def _words(text: str) -> Words:
    return Words(re.sub(r"#[^\n]*", "", text))
