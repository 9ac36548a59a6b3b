"""Exit codes, and the one place where errors become them."""

import os
import signal
import sys
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum

from fairpath.errors import FairpathError


class Exit(IntEnum):
    OK = 0
    BREACHED = 1
    COULD_NOT_RUN = 2
    STOPPED = 3
    INCONCLUSIVE = 4
    BUG = 70
    INTERRUPTED = 130


def exit_for(verdict: str | None, strict: bool) -> Exit:
    if verdict == "breaches":
        return Exit.BREACHED
    return Exit.INCONCLUSIVE if strict and verdict == "inconclusive" else Exit.OK


@contextmanager
def unless_unread() -> Iterator[None]:
    """A reader that stops early, as `head` does, must not change the exit code."""
    try:
        yield
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


@contextmanager
def reported() -> Iterator[None]:
    """Python exits with 1 on a crash, and so does Typer on Ctrl-C. Here 1 means a breach."""
    in_main = threading.current_thread() is threading.main_thread()
    # A scheduler's request to stop unwinds as Ctrl-C does, so temporary files are removed.
    before = signal.signal(signal.SIGTERM, signal.default_int_handler) if in_main else None
    try:
        yield
    except SystemExit:
        raise
    except FairpathError as error:
        print(f"fairpath: {error}", file=sys.stderr)
        raise SystemExit(Exit.COULD_NOT_RUN.value) from None
    except KeyboardInterrupt:
        print("fairpath: interrupted.", file=sys.stderr)
        raise SystemExit(Exit.INTERRUPTED.value) from None
    except BaseException as error:
        # A library's message may quote a row of the log, so only the places are printed.
        places = "".join(traceback.format_tb(error.__traceback__))
        print(
            f"{places}fairpath: this is a bug in fairpath ({type(error).__name__}), not a finding. "
            "Please report it, with the lines above.",
            file=sys.stderr,
        )
        raise SystemExit(Exit.BUG.value) from None
    finally:
        if before is not None:
            signal.signal(signal.SIGTERM, before)
