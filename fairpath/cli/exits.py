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
def _stop_as_ctrl_c() -> Iterator[None]:
    """Passes a scheduler's SIGTERM on as Ctrl-C, so that temporary files are removed.

    A thread does it, because Python's own handlers do not run during a scan, and Polars heeds
    only Ctrl-C.
    """
    in_main = threading.current_thread() is threading.main_thread()
    if sys.platform == "win32" or not in_main or signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
        yield
        return
    listening, signalled = os.pipe()
    os.set_blocking(signalled, False)

    def pass_on() -> None:
        with os.fdopen(listening, "rb", buffering=0) as pipe:
            while received := pipe.read(1):
                if received[0] == signal.SIGTERM:
                    os.kill(os.getpid(), signal.SIGINT)

    threading.Thread(target=pass_on, daemon=True).start()
    wakeup = signal.set_wakeup_fd(signalled)
    handler = signal.signal(signal.SIGTERM, lambda *_: None)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, handler)
        signal.set_wakeup_fd(wakeup)
        os.close(signalled)


@contextmanager
def reported() -> Iterator[None]:
    """Python exits with 1 on a crash, and so does Typer on Ctrl-C. Here 1 means a breach."""
    try:
        with _stop_as_ctrl_c():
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
