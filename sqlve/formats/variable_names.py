"""The comments that name the variables of a DIMACS file, such as `c 12 USB_SUPPORT`."""

import re
from collections import Counter

from sqlve.model.numbering import Numbered

_COMMENT = re.compile(r"^[ \t]*+c[ \t]++([1-9][0-9]{0,8})\$?[ \t]++(\S[^\n]*)", re.MULTILINE)
_SIZES = ("variable", "variables", "vars", "clause", "clauses", "literal", "literals")


def variable_names(text: str, count: int) -> dict[str, str]:
    """The name of each variable that has one of its own, by number.

    >>> variable_names("c 3 variables\\nc 2 USB\\nc 1 of these is fixed", 4)
    {'2': 'USB'}
    """
    comments = {(number, name.strip()) for number, name in _COMMENT.findall(text) if int(number) <= count}
    if not 1 < count == len(comments) == len(dict(comments)):
        # Unless there is just one for each variable, some may be remarks that start with a number.
        comments = {
            (n, name) for n, name in comments if len(name.split()) == 1 and name.lower() not in _SIZES
        }
    uses = Counter(word for comment in comments for word in comment)
    return {
        number: Numbered(name, number)
        for number, name in comments
        if uses[number] == uses[name] == 1 and not name.isdigit()
    }
