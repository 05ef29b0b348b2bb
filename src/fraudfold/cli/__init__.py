"""The `fraudfold` command."""

import os
import signal
import sys
import warnings
from typing import Any, NoReturn

from fraudfold.cli.commands import app
from fraudfold.errors import InputError

USERS_MISTAKE, INTERRUPTED = 2, 130


def main() -> None:
    """Run a command. A user's mistake is one message and exit status 2."""
    warnings.showwarning = _warn
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="replace")  # type: ignore[union-attr]
    try:
        app(prog_name="fraudfold")
    except InputError as error:
        _say("error", str(error))
        _leave(USERS_MISTAKE)
    except SystemExit as leaving:
        if leaving.code != INTERRUPTED:
            raise
        _say("interrupted", "finished fits are kept, so the same command resumes.")
        _leave(INTERRUPTED)


def _leave(status: int) -> NoReturn:
    """Exit at once. Files have been cleaned up by now, and a fit in another thread cannot be stopped."""
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)


def _say(kind: str, message: str) -> None:
    from fraudfold.report.phrases import printable

    print(f"{kind}:", "\n".join(map(printable, message.split("\n"))), file=sys.stderr)


def _warn(message: Warning | str, *_: Any, **__: Any) -> None:
    _say("warning", str(message).strip().partition("\n")[0])
