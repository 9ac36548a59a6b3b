"""From texts to a screening."""

import math
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing
from numbers import Integral, Real
from typing import Any

import polars as pl

from fairpath.errors import InputError
from fairpath.screening import cache as caches
from fairpath.screening import figures, question
from fairpath.screening.asking import Asker, Outcome
from fairpath.screening.endpoint import Endpoint
from fairpath.screening.result import Screening
from fairpath.screening.texts import read
from fairpath.sources import Log
from fairpath.wording import counted

_LONGEST_TEXT = 50_000
_COLUMNS: dict[str, Any] = {
    "status": pl.String,
    "flagged": pl.Boolean,
    "categories": pl.List(pl.String),
    **dict.fromkeys(["severity", "quote", "explanation", "rewording"], pl.String),
    **dict.fromkeys(["error", "error_detail"], pl.String),
    "cached": pl.Boolean,
}


def screen(
    texts: Log | Iterable[str | None],
    column: str | None = None,
    *,
    base_url: str,
    model: str,
    id: str | None = None,
    known: str | None = None,
    max_share: float | None = None,
    basis: figures.Basis = "interval",
    confidence: float = 0.95,
    cache: str | os.PathLike[str] | None = None,
    key_env: str | None = None,
    concurrency: int = 4,
    retries: int = 3,
    timeout: float = 120,
    input_price: float | None = None,
    output_price: float | None = None,
    parameters: Mapping[str, Any] | None = None,
    format: Mapping[str, Any] | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> Screening:
    """Has a language model read texts for biased wording. Every text is sent to `base_url`.

    `texts` is a list of strings, or a file or frame with the `column` that holds them. `known`
    names a column of yes/no answers to measure the model by. `max_share` is the largest share of
    flagged texts that meets. The key is read from FAIRPATH_API_KEY, or the variable `key_env`.
    Prices are for a million tokens. `parameters` go into each request, and None takes one out.
    `progress` is called with the number of texts done, and of all.
    """
    _require("concurrency", concurrency, 1, 64, whole=True)
    _require("retries", retries, 0, 20, whole=True)
    _require("timeout", timeout, 0.01, 3600)
    _require("confidence", confidence, 0.5, 0.9999)
    if max_share is not None:
        _require("max_share", max_share, 0, 1)
    if basis not in ("point", "interval"):
        raise InputError("basis must be point or interval.")
    if not all(isinstance(name, str) and name.strip() for name in (base_url, model)):
        raise InputError("Name the server's base URL and the model. There is no default.")
    prices = _prices(input_price, output_price)
    endpoint = Endpoint(base_url, key_env, float(timeout))
    settings = question.settings(model, parameters or {})
    rows, notes = read(texts, column, id, known, format or {})

    def key(text: str) -> str:
        return caches.key(endpoint.url, question.request(text, settings))

    distinct = rows["text"].drop_nulls().unique(maintain_order=True).to_list()
    with caches.opened(cache) as kept:
        outcomes = {t: found for t in distinct if (found := _too_long(t) or kept.get(key(t)))}
        asker = Asker(endpoint, settings, concurrency, retries)
        left = [text for text in distinct if text not in outcomes]
        with closing(asker.each(left, any(each.cached for each in outcomes.values()))) as arriving:
            for text, outcome in arriving:
                outcomes[text] = outcome
                kept.put(key(text), outcome)
                if progress:
                    progress(len(outcomes), len(distinct))

    table = rows.hstack(pl.DataFrame([_row(outcomes.get(t)) for t in rows["text"]], _COLUMNS))
    table = table.with_columns(labelled_by=pl.lit(f"model-labelled: {model}"))
    limit = None if max_share is None else float(max_share)
    verdict = None if limit is None else figures.verdict(table, limit, basis, confidence)
    return Screening(
        texts=table,
        flagged=figures.share(table["flagged"], confidence),
        errors=table["error"].count(),
        verdict=verdict,
        agreement=None if known is None else figures.agreement(table, confidence),
        usage=figures.usage(list(outcomes.values()), prices),
        warnings=(*notes, *_warnings(table, endpoint), *_advice(verdict, limit, basis)),
        model=model,
        endpoint=endpoint.shown,
        max_share=limit,
        basis=basis,
        confidence=float(confidence),
    )


def _require(name: str, value: Any, least: float, most: float, whole: bool = False) -> None:
    is_number = isinstance(value, Integral if whole else Real) and not isinstance(value, bool)
    if not (is_number and math.isfinite(value) and least <= value <= most):
        kind = "a whole number" if whole else "a number"
        raise InputError(f"{name} must be {kind} from {least:,} to {most:,}.")


def _prices(taken: float | None, given: float | None) -> tuple[float, float] | None:
    if taken is None and given is None:
        return None
    if taken is None or given is None:
        raise InputError("Give both the input price and the output price, or neither.")
    _require("input_price", taken, 0, 10**9)
    _require("output_price", given, 0, 10**9)
    return float(taken), float(given)


def _too_long(text: str) -> Outcome | None:
    detail = f"It is over {_LONGEST_TEXT:,} characters. Split it."
    return Outcome(error="too_long", error_detail=detail) if len(text) > _LONGEST_TEXT else None


def _row(outcome: Outcome | None) -> dict[str, Any]:
    if outcome is None:
        return {"status": "empty"}
    if (said := outcome.judgement) is None:
        return {"status": "error", "error": outcome.error, "error_detail": outcome.error_detail}
    if said.bias is None:
        return {"status": "not_flagged", "flagged": False, "cached": outcome.cached}
    return {"status": "flagged", "flagged": True, "cached": outcome.cached, **dict(said.bias)}


def _advice(verdict: str | None, limit: float | None, basis: str) -> Iterator[str]:
    if verdict == "inconclusive" and limit == 0 and basis == "interval":
        yield "No sample can show a share of zero. To judge these texts alone, give --basis point."


def _warnings(table: pl.DataFrame, endpoint: Endpoint) -> Iterator[str]:
    texts = table.drop_nulls("text")
    if empty := table.height - texts.height:
        yield f"Left out of every share: {counted(empty, 'row')} with no text."
    if repeats := texts.height - texts["text"].n_unique():
        yield (
            f"Counted {counted(repeats, 'repeat')} of an earlier text. The intervals take each "
            "row as independent, so copies make them too narrow."
        )
    if "known" in texts.columns and (unknown := texts["known"].null_count()):
        yield f"Left out of precision and recall: {counted(unknown, 'text')} with no known answer."
    if endpoint.in_clear:
        yield "The texts, and any key, went to another machine unencrypted. Use https://."
