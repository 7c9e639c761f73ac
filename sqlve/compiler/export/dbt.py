"""Write a plan's models into a dbt project."""

import os
from collections.abc import Mapping
from pathlib import Path

from sqlve.compiler.export.statements import GENERATED
from sqlve.errors import InputError


def write_models(folder: str | os.PathLike[str], name: str, models: Mapping[str, str]) -> list[Path]:
    """Replace the models of an earlier export under the same name. A user's own file is never touched."""
    root = Path(folder)
    paths = {root / f"{model}.sql": text for model, text in models.items()}
    try:
        earlier = [path for path in (root / f"{name}.sql", *root.glob(f"{name}__*.sql")) if path.exists()]
        ours = [path for path in earlier if path.read_bytes().startswith(GENERATED.encode())]
        if taken := sorted(paths.keys() & set(earlier) - set(ours)):
            raise InputError(f"{taken[0]} was not written by sqlve; choose another name for the models")
        root.mkdir(parents=True, exist_ok=True)
        for path, text in paths.items():
            path.write_text(text, encoding="utf-8", newline="")
        for path in set(ours) - paths.keys():
            path.unlink()
    except OSError as error:
        raise InputError(f"cannot write {error.filename or root}: {error.strerror}") from None
    return list(paths)
