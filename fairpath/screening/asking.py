"""Asks about many texts at once, with patience for a busy server and none for a dead one."""

import queue
import random
import threading
import time
from collections.abc import Callable, Generator, Mapping, Sequence
from typing import Any

from pydantic import BaseModel

from fairpath.screening import question
from fairpath.screening.endpoint import Endpoint, Passing
from fairpath.screening.question import Judgement, Unusable

_FIRST_WAIT = 1.0
_LONGEST_BACKOFF = 30
_LONGEST_RETRY_AFTER = 300
#: When this many texts in a row have used up their tries, the rest are not sent.
_FAILURES_IN_A_ROW = 10
#: Nor are they when this many have been asked, and the model has never given a judgement.
_FRUITLESS = 50


class Outcome(BaseModel):
    """What came of asking about one text: a judgement, or else an error."""

    judgement: Judgement | None = None
    error: str | None = None
    error_detail: str | None = None
    seconds: float | None = None
    """How long the request that was answered took. None if none was."""
    input_tokens: int | None = None
    output_tokens: int | None = None
    requests: int = 0
    cached: bool = False


class Asker:
    def __init__(
        self, endpoint: Endpoint, settings: Mapping[str, Any], concurrency: int, retries: int
    ) -> None:
        self._endpoint, self._settings = endpoint, settings
        self._concurrency, self._retries = concurrency, retries
        self._stop, self._lock = threading.Event(), threading.Lock()
        self._why_stopped = "The run was stopped."
        self._not_before, self._failures = 0.0, 0

    def each(
        self, texts: Sequence[str], proven: bool
    ) -> Generator[tuple[str, Outcome], None, None]:
        """In the order that they finish. Closing the iterator stops the asking.

        `proven` says that an earlier run got a judgement with these settings.
        """
        left = iter(texts)
        done: queue.SimpleQueue[tuple[str, Outcome] | BaseException] = queue.SimpleQueue()

        def work() -> None:
            try:
                for text in iter(take, None):
                    done.put((text, self._ask(text)))
            except BaseException as error:
                done.put(error)
                self._stop.set()

        def take() -> str | None:
            with self._lock:
                return next(left, None)

        try:
            # They are daemons so that Ctrl-C need not wait for a slow reply, as a pool's would.
            for _ in range(min(self._concurrency, len(texts))):
                threading.Thread(target=work, daemon=True).start()
            for count in range(1, len(texts) + 1):
                if isinstance(finished := done.get(), BaseException):
                    raise finished
                proven = proven or finished[1].judgement is not None
                if count == _FRUITLESS and not proven and not self._stop.is_set():
                    self._give_up(f"None of the first {_FRUITLESS} texts could be judged.")
                yield finished
        finally:
            self._stop.set()

    def _ask(self, text: str) -> Outcome:
        outcome, due = Outcome(), 0.0
        while outcome.requests <= self._retries and self._waited_until(due):
            outcome.requests += 1
            try:
                self._try(text, outcome)
            except Unusable as failure:
                outcome.error, outcome.error_detail = failure.args
                if isinstance(failure, Passing):
                    due = self._next_try(failure.wait, outcome.requests)
                    continue
            self._failures = 0
            return outcome
        if not outcome.requests:
            return Outcome(error="not_sent", error_detail=self._why_stopped)
        with self._lock:
            self._failures += 1
            if self._failures == _FAILURES_IN_A_ROW:
                self._give_up(f"The server failed on {_FAILURES_IN_A_ROW} texts in a row.")
        return outcome

    def _try(self, text: str, outcome: Outcome) -> None:
        body, started = question.request(text, self._settings), time.monotonic()
        reply = self._endpoint.post(body)
        outcome.seconds = time.monotonic() - started
        outcome.input_tokens = _tokens(reply, "prompt_tokens")
        outcome.output_tokens = _tokens(reply, "completion_tokens")
        outcome.judgement = _without_key(question.judgement(reply, text), self._endpoint.redacted)
        outcome.error = outcome.error_detail = None

    def _next_try(self, retry_after: float | None, tries: int) -> float:
        """Retry-After holds back every text, since they share the server's limit."""
        if retry_after is None:
            backoff = min(_FIRST_WAIT * 2.0 ** (tries - 1), _LONGEST_BACKOFF)
            return time.monotonic() + backoff * random.uniform(0.5, 1)
        with self._lock:
            if retry_after > _LONGEST_RETRY_AFTER:
                self._give_up(f"The server asked for a wait of {retry_after:,.0f} seconds.")
            self._not_before = max(self._not_before, time.monotonic() + retry_after)
        return 0

    def _give_up(self, why: str) -> None:
        self._why_stopped = why
        self._stop.set()

    def _waited_until(self, due: float) -> bool:
        """False if the run has stopped."""
        while not self._stop.is_set():
            if (left := max(due, self._not_before) - time.monotonic()) <= 0:
                return True
            self._stop.wait(min(left, _LONGEST_RETRY_AFTER))
        return False


def _tokens(reply: Any, name: str) -> int | None:
    usage = reply.get("usage") if isinstance(reply, dict) else None
    count = usage.get(name) if isinstance(usage, dict) else None
    return count if type(count) is int and 0 <= count < 2**31 else None


def _without_key(said: Judgement, redacted: Callable[[str], str]) -> Judgement:
    if (bias := said.bias) is None:
        return said
    own_words = {"explanation": redacted(bias.explanation), "rewording": redacted(bias.rewording)}
    return Judgement(bias=bias.model_copy(update=own_words))
