"""How a factor shows its rows. That takes an engine, so a later layer supplies the viewer."""

from html import escape
from typing import TYPE_CHECKING, Any, ClassVar, Protocol

if TYPE_CHECKING:
    import pandas as pd


class Viewer(Protocol):
    def text(self, factor: Any) -> str: ...

    def frame(self, factor: Any, engine: Any) -> "pd.DataFrame": ...


class Viewable:
    """It prints as a table. Within other text, such as a message, it is its `title`."""

    __slots__ = ()
    viewer: ClassVar[Viewer]

    @property
    def title(self) -> str:
        raise NotImplementedError

    def to_pandas(self, engine: Any = None) -> "pd.DataFrame":
        """The rows, as the factor's constructor takes them. `engine` has the table, if it is stored.

        >>> list(rain.factor("wet").to_pandas().columns)
        ['rain', 'wet', 'p']
        """
        return self.viewer.frame(self, engine)

    def __format__(self, spec: str) -> str:
        return format(self.title, spec)

    def __str__(self) -> str:
        return self.viewer.text(self) if hasattr(self, "viewer") else self.title

    def _repr_html_(self) -> str:
        return f"<pre>{escape(str(self))}</pre>"
