"""Two-pass propagation: a message is made once, from those that its sender hears from elsewhere."""

from collections.abc import Callable, Iterable
from typing import TypeVar

Edge = TypeVar("Edge")
Message = TypeVar("Message")


def propagate(
    wanted: Edge,
    sent: dict[Edge, Message],
    heard: Callable[[Edge], Iterable[Edge]],
    send: Callable[[Edge], Message],
) -> Message:
    """The message on a directed edge of a tree. It and all that it needs are added to `sent`."""
    missing = [] if wanted in sent else [wanted]
    for edge in missing:
        missing += [earlier for earlier in heard(edge) if earlier not in sent]
    for edge in reversed(missing):
        sent[edge] = send(edge)
    return sent[wanted]
