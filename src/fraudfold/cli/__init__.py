"""The `fraudfold` command."""

import os
import signal
import sys
import warnings
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import Any, NoReturn

import click

from fraudfold.cli.commands import app
from fraudfold.errors import InputError, with_flags

USERS_MISTAKE, INTERRUPTED = 2, 130


def main() -> None:
    """Run a command. A user's mistake is one message and exit status 2."""
    warnings.showwarning = _warn
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    output = _Stream(sys.stdout)
    with redirect_stdout(output), redirect_stderr(_Stream(sys.stderr)):
        try:
            sys.exit(app.main(prog_name="fraudfold", standalone_mode=False) or 0)
        except InputError as error:
            _say("error", with_flags(error.args[0]))
            _leave(USERS_MISTAKE)
        except click.ClickException as error:
            error.show()
            _leave(USERS_MISTAKE)
        except click.Abort:
            _say("interrupted", "the same command resumes from the fits that were cached.")
            _leave(INTERRUPTED)
        except SystemExit:
            # A reader that has seen enough, such as `head`, is no fault.
            if output.error and not isinstance(output.error, BrokenPipeError):
                _say("error", f"Cannot print: {output.error.strerror}. Any files were still written.")
                _leave(USERS_MISTAKE)
            raise


class _Stream:
    """A standard stream that may be closed, full or unread, without that stopping the work."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream or _nowhere()
        self._stream.reconfigure(errors="replace")
        self.error: OSError | None = None

    def write(self, text: str) -> int:
        try:
            self._stream.write(text)
            self._stream.flush()
        except OSError as error:
            self.error = error
            # What is left in the buffer would fail again as Python exits.
            with _nowhere() as nowhere:
                os.dup2(nowhere.fileno(), self._stream.fileno())
        return len(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


def _nowhere() -> Any:
    return Path(os.devnull).open("w", encoding="utf-8")


def _leave(status: int) -> NoReturn:
    """Exit at once. Files have been cleaned up by now, and a fit in another thread cannot be stopped."""
    os._exit(status)


def _say(kind: str, message: str) -> None:
    from fraudfold.report.format import printable

    print(f"{kind}:", "\n".join(map(printable, message.split("\n"))), file=sys.stderr)


def _warn(message: Warning | str, *_: Any, **__: Any) -> None:
    _say("warning", str(message).strip().partition("\n")[0])
