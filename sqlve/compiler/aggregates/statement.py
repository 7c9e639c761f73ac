"""A user's SELECT: its text, its tree, and its parts as the text of any dialect."""

from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.tokenizer_core import Token, TokenType

from sqlve.compiler.sql.dialects import Dialect
from sqlve.compiler.sql.join_lines import compacted
from sqlve.compiler.sql.syntax import Expr, aliased, columns, identifier, select
from sqlve.errors import InputError

AGGREGATES = ("COUNT", "SUM", "AVG", "MIN", "MAX")
_OPENINGS = ("SELECT", "WITH", "FROM", "VALUES", "TABLE", "PIVOT", "UNPIVOT", "(")
_CHANGES = (TokenType.INSERT, TokenType.UPDATE, TokenType.DELETE, TokenType.MERGE, TokenType.INTO)
_MARK = "sqlve_call_"


class Unsuited(Exception):
    """The statement goes to the engine as it was written. The message says why."""


@dataclass(frozen=True)
class Statement:
    """`tree` is None if sqlglot cannot parse the text, which the engine still may."""

    text: str
    dialect: Dialect
    tree: Expr | None

    @classmethod
    def parse(cls, text: str, dialect: Dialect) -> "Statement":
        reader = sqlglot.Dialect.get_or_raise(dialect.name)
        try:
            tokens = reader.tokenize(text)
        except SqlglotError:
            raise InputError("the statement has an unclosed quote or comment") from None
        while tokens and tokens[-1].token_type is TokenType.SEMICOLON:
            text = text[: tokens.pop().start]
        if any(token.token_type is TokenType.SEMICOLON for token in tokens):
            raise InputError("aggregate takes one SELECT, and this is several statements")
        if not tokens or tokens[0].text.upper() not in _OPENINGS:
            raise InputError(f"aggregate takes one SELECT, not {tokens[0].text if tokens else 'nothing'}")
        tree = _tree(tokens, text, reader)
        if tree is None or tree.find(exp.Command):
            changes = any(token.token_type in _CHANGES for token in tokens)
        else:
            changes = bool(tree.find(exp.Insert, exp.Update, exp.Delete, exp.Merge, exp.Into))
        if changes:
            raise InputError("aggregate takes one SELECT, and this statement would change the database")
        return cls(text.strip(), dialect, tree)

    def spelled(self, part: Expr, target: Dialect, pretty: bool = False, for_types: bool = False) -> str:
        """A part of the statement, as the target's text. `for_types` is for text that will not be run."""
        holder = exp.Paren(this=part.copy())
        quoted = (node.name for node in part.find_all(exp.Literal, exp.Identifier, exp.Var, exp.RawString))
        pretty = pretty and not any("\n" in text for text in quoted)  # indenting would change it
        try:
            for node in reversed(list(holder.walk())):
                if isinstance(node, exp.DataType) and node.is_type("int128") and target.name != "duckdb":
                    node.replace(exp.DataType.build(target.types["HUGEINT"], dialect=target.name))
                elif target.name != self.dialect.name:
                    self._translate(node, target, for_types)
            level = sqlglot.ErrorLevel.IGNORE if for_types else sqlglot.ErrorLevel.IMMEDIATE
            text = holder.this.sql(
                target.name, copy=False, pretty=pretty, comments=False, unsupported_level=level
            )
            return compacted(text) if pretty else str(text)
        except (SqlglotError, ValueError) as error:
            raise InputError(f"this cannot be written for {target.title}: {error}") from None

    def _translate(self, node: Expr, target: Dialect, for_types: bool) -> None:
        if isinstance(node, exp.Anonymous):
            node.replace(exp.func(node.name, *node.expressions, dialect=self.dialect.name))
        elif isinstance(node, exp.Div) and node.args.get("typed") and not for_types:
            _check_division(node, self.dialect, target)

    def as_written(self, names: list[str] | None = None) -> Expr:
        """The statement for the engine. With `names`, its columns get those."""
        text = exp.Var(this=f"\n{self.text}\n")  # the line break ends any comment
        if names is None:
            return text
        numbered = [f"c{index}" for index in range(len(names))]
        query = select({}, text)
        query.set("expressions", aliased(dict(zip(names, columns(numbered, "t").values()))))
        query.args["from_"].this.args["alias"].set("columns", list(map(identifier, numbered)))
        return query


def _check_division(node: exp.Div, source: Dialect, target: Dialect) -> None:
    """Some engines round the quotient of two integers down, and others do not."""
    is_real = any(
        side.is_type(*exp.DataType.REAL_TYPES)
        if isinstance(side, exp.Cast)
        else side.is_number and not side.is_int
        for operand in (node.left, node.right)
        for side in _multiplied(operand)
    )
    if is_real:
        node.set("typed", False)
    elif not sqlglot.Dialect.get_or_raise(target.name).TYPED_DIVISION:
        raise ValueError(f"{source.title} may round {node.sql(source.name)} down; cast one side of it")


def _multiplied(node: Expr) -> list[Expr]:
    node = node.unnest()
    return [*_multiplied(node.left), *_multiplied(node.right)] if isinstance(node, exp.Mul) else [node]


def _tree(tokens: list[Token], text: str, reader: sqlglot.Dialect) -> Expr | None:
    """Calls are hidden from sqlglot, which would write some back as a similar function."""
    parser = reader.parser()
    known = {*parser.FUNCTIONS, "DATE_PART"} - {*parser.FUNCTION_PARSERS, *parser.NO_PAREN_FUNCTION_PARSERS}
    if type(reader).__name__ in ("DuckDB", "Postgres", "Spark"):  # the others take bare words as arguments
        hidden = (known | {"DATE_PART"}).difference(AGGREGATES)
        for token, following in pairwise(tokens):
            is_call = token.token_type is TokenType.VAR and following.token_type is TokenType.L_PAREN
            if is_call and token.text.upper() in hidden:
                token.text = _MARK + token.text
    with suppress(SqlglotError, RecursionError):
        (tree,) = parser.parse(tokens, text)
        for node in tree.find_all(exp.Anonymous, exp.Identifier) if tree else ():
            if isinstance(node.this, str):
                node.set("this", node.this.removeprefix(_MARK))
        return tree
    return None
