"""Files made of blocks in braces, statements and quoted strings: BIF, Hugin NET and Netica DNE."""

import re
from typing import NamedTuple

from sqlve.formats.faults import Malformed, expected

STRING = r'"(?:[^"\\]++|\\.)*+"'
C_COMMENT = r"//[^\n]*+|/\*.*?(?:\*/|\Z)"
_ESCAPES = {"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r"}
_UNESCAPES = {escape: character for character, escape in _ESCAPES.items()}
_LABEL = re.compile(rf'{STRING}|[^\s,"]+', re.DOTALL)


class Attribute(NamedTuple):
    """What stands between `name =` and `;`, and the line where it starts."""

    line: int
    text: str

    def inside_parentheses(self, what: str) -> str:
        if not (listed := re.fullmatch(r"\((.*)\)", self.text.strip(), re.DOTALL)):
            raise Malformed(self.line, expected(f"{what} in parentheses", self.text.strip() or ";"))
        return listed[1]


def interval(low: str, high: str) -> str:
    """The label of a state that has only its two ends."""
    return f"{low} - {high}"


def quote(label: str) -> str:
    return '"' + label.translate(str.maketrans(_ESCAPES)) + '"'


def unquote(word: str) -> str:
    if not word.startswith('"'):
        return word
    return re.sub(r'\\[\\"nr]', lambda escape: _UNESCAPES[escape[0]], word[1:-1])


def labels(text: str) -> list[str]:
    """Bare or quoted labels, separated by commas or spaces."""
    return [unquote(word) for word in _LABEL.findall(text)]


def one_name(head: str, line: int) -> str:
    names = labels(head)
    if len(names) != 1:
        raise Malformed(line, expected("the name of one variable", head.strip() or "{"))
    return names[0]


def family(head: str, line: int) -> list[str]:
    """The child and then the parents in `(a | b, c)` or `(a b c)`."""
    head = head.strip()
    words = re.findall(rf'{STRING}|\||[^\s,|"]+', head[1:-1], re.DOTALL)
    if words[1:2] == ["|"]:
        del words[1]
    if not (head.startswith("(") and head.endswith(")") and words) or "|" in words:
        raise Malformed(line, expected("(child | parents)", head or "{"))
    return list(map(unquote, words))


class Scanner:
    """A cursor that moves a statement at a time, so that a table costs one match and not one a number.

    `comment` is the pattern of a comment, and `opener` the character that every comment starts with.
    """

    def __init__(self, text: str, comment: str, opener: str) -> None:
        self._text, self._opener = text, opener
        self._position = self._counted = 0
        self._line = 1
        self._space = re.compile(rf"(?:\s++|{comment})*+", re.DOTALL)
        self._word = re.compile(r"[\w.-]+|.?", re.DOTALL)
        self._run = re.compile(rf'(?:[^;{{}}"{opener}]++|{STRING}|{comment}|{opener})*+', re.DOTALL)
        self._comment = re.compile(rf"({STRING})|{comment}", re.DOTALL)

    @property
    def line(self) -> int:
        self._line += self._text.count("\n", self._counted, self._position)
        self._counted = self._position
        return self._line

    def error(self, cause: str) -> Malformed:
        return Malformed(self.line, cause)

    def match(self, pattern: re.Pattern[str]) -> str:
        """Take what the pattern matches here, which may be nothing."""
        found = pattern.match(self._text, self._position)
        if found is None:
            return ""
        self._position = found.end()
        return found[0]

    def word(self) -> str:
        """The next keyword or mark, which is empty at the end of the file."""
        self.match(self._space)
        return self.match(self._word)

    def expect(self, mark: str) -> None:
        if (found := self.word()) != mark:
            raise self.error(expected(repr(mark), found))

    def until(self, mark: str) -> str:
        """The text before the next `;`, `{` or `}`, which must be `mark`. Comments leave their line ends."""
        return self.until_any(mark)[0]

    def until_any(self, marks: str) -> tuple[str, str]:
        """The same for several marks, with the one that was found."""
        text = self.match(self._run)
        found = self._text[self._position : self._position + 1]
        if not found or found not in marks:
            wanted = " or ".join(map(repr, marks))
            raise self.error("a quote is never closed" if found == '"' else expected(wanted, found))
        self._position += 1
        if self._opener in text:
            text = self._comment.sub(lambda part: part[1] or " " + "\n" * part[0].count("\n"), text)
        return text, found
