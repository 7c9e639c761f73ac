"""Keep passwords out of messages and out of the names of files."""

import re

_NAME = r"(?i)((?:password|passwd|pwd|(?<=[?&;_])token)\s*=\s*)"
_AFTER_A_NAME = _NAME + r"""(?:'(?:\\.|[^'])*'|"[^"]*"|\S+)"""
# After a scheme, whose two slashes a path may have made one, or at the start of a word.
_BEFORE_A_HOST = r"(\w\w:/+[^\s:/]*:|(?<![^\s'\"])[\w.-]{2,}:(?![/\\]))\S+(?=@)"


def redacted(text: str) -> str:
    """The text with stars for whatever looks like a password.

    >>> redacted("postgresql://ann:a/b@db/shop or host=db password='a b'")
    'postgresql://ann:***@db/shop or host=db password=***'
    """
    return re.sub(_BEFORE_A_HOST, r"\1***", re.sub(_AFTER_A_NAME, r"\1***", text))
