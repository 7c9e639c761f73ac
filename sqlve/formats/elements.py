"""XML as a tree whose elements know their lines."""

import re
from dataclasses import dataclass, field
from xml.parsers import expat

from sqlve.formats.faults import Malformed
from sqlve.formats.limits import MAX_DEPTH


@dataclass(slots=True)
class Element:
    """Tags and the names of attributes are in lower case."""

    tag: str
    attributes: dict[str, str]
    line: int
    children: list["Element"] = field(default_factory=list)
    pieces: list[str] = field(default_factory=list)

    @property
    def text(self) -> str:
        self.only()
        return "".join(self.pieces)

    @property
    def label(self) -> str:
        """The text without the indentation around it."""
        return self.text if self.attributes.get("xml:space") == "preserve" else self.text.strip(" \t\n")

    def all(self, *tags: str) -> list["Element"]:
        return [child for child in self.children if child.tag in tags]

    def one(self, tag: str) -> "Element":
        found = self.all(tag)
        if len(found) != 1:
            raise Malformed(self.line, f"<{self.tag}> needs one <{tag}>, but has {len(found)}")
        return found[0]

    def attribute(self, name: str) -> str:
        if name not in self.attributes:
            raise Malformed(self.line, f"<{self.tag}> has no {name}")
        return self.attributes[name]

    def only(self, *tags: str) -> None:
        """Refuse any other child, since it might change the model."""
        for child in self.children:
            if child.tag not in tags:
                name = f" {child.attributes['id']}" if "id" in child.attributes else ""
                raise Malformed(child.line, f"<{child.tag}>{name} is not supported in <{self.tag}>")


def parse_xml(data: bytes, root: str) -> Element:
    """The document's element, whose tag must be `root`."""
    parser = expat.ParserCreate()
    parser.specified_attributes = True  # A DTD's defaults would be copied to every element.
    stack = [Element("", {}, 1)]

    def start(tag: str, attributes: dict[str, str]) -> None:
        if len(stack) > MAX_DEPTH:
            raise Malformed(parser.CurrentLineNumber, f"elements nest deeper than the limit of {MAX_DEPTH}")
        named = {name.lower(): value for name, value in attributes.items()}
        element = Element(tag.lower(), named, parser.CurrentLineNumber)
        stack[-1].children.append(element)
        stack.append(element)

    def entity(name: str, *_: object) -> None:
        raise Malformed(parser.CurrentLineNumber, f"the entity {name!r} is not supported; write its text out")

    parser.StartElementHandler = start
    parser.EndElementHandler = lambda _: stack.pop()
    parser.CharacterDataHandler = lambda text: stack[-1].pieces.append(text)
    parser.CommentHandler = lambda text: stack[-1].pieces.append("\n" * text.count("\n"))
    parser.EntityDeclHandler = parser.SkippedEntityHandler = entity
    # JavaBayes writes its prolog in upper case, which XML forbids.
    data = re.sub(rb"\A(?:\xef\xbb\xbf)?<\?XML\s[^>]*+>", lambda prolog: prolog[0].lower(), data, count=1)
    try:
        parser.Parse(data, True)
    except expat.ExpatError as error:
        hint = "it may be cut off, or not in the encoding that it declares"
        raise Malformed(
            error.lineno, f"cannot read the XML ({expat.ErrorString(error.code)}); {hint}"
        ) from None
    except (LookupError, ValueError) as error:
        raise Malformed(1, f"cannot decode the XML ({error}); save the file as UTF-8") from None
    [document] = stack[0].children
    if document.tag != root:
        raise Malformed(document.line, f"expected a <{root}> document, not <{document.tag}>")
    return document
