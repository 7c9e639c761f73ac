"""The command line. Nothing heavy is imported until the arguments have been read."""

import gc
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from sqlve.cli.arguments import parse
from sqlve.cli.signals import Stopping
from sqlve.errors import SqlveError, TooLarge
from sqlve.logins import redacted

BROKEN_PIPE = 141  # as a shell reports a death by SIGPIPE
OPTIONS = {"pass overwrite=True": "pass --overwrite", "or pass format=": "or read it with --model-format"}


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and give its exit code."""
    with Stopping() as stopping:
        try:
            try:
                _run(argv)
            finally:
                stopping.finish()
        except (Exception, KeyboardInterrupt) as error:
            # Drivers and extension modules turn an interrupt into errors of their own.
            if stopping.signal is not None:
                return _fail("stopped", 128 + stopping.signal)
            return _report(error)
    return 0


def _import_quickly() -> None:
    """For a process that is sqlve's own. The collector would search the modules again and again, in vain."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # or NumPy starts threads that nothing uses
    gc.disable()
    try:
        for module in "sqlve.api", "sqlve.cli.commands":
            import_module(module)
        gc.freeze()
    finally:
        gc.enable()


def _run(argv: Sequence[str] | None) -> None:
    arguments = parse(sys.argv[1:] if argv is None else argv)
    if argv is None:
        _import_quickly()
    from sqlve.cli.commands import run

    run(arguments)


def _report(error: BaseException) -> int:
    if isinstance(error, OSError):
        # Python flushes standard output again as it exits, which must not fail a second time.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return BROKEN_PIPE if isinstance(error, BrokenPipeError) else _fail(str(error), SqlveError.exit_code)
    if os.environ.get("SQLVE_DEBUG"):
        raise error
    if isinstance(error, SqlveError):
        message = str(error)
        for in_python, option in OPTIONS.items():
            message = message.replace(in_python, option)
        return _fail(message, error.exit_code)
    if isinstance(error, MemoryError):
        return _fail("out of memory; set --memory-limit, and save a large answer with -o", TooLarge.exit_code)
    fault = f"internal error ({type(error).__name__}: {error}); SQLVE_DEBUG=1 shows where"
    return _fail(fault, SqlveError.exit_code)


def _fail(message: str, code: int) -> int:
    # A message may quote a misplaced login, or a label, which must not drive the terminal.
    spelled = "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in redacted(message))
    print(f"sqlve: {spelled}", file=sys.stderr)
    return code
