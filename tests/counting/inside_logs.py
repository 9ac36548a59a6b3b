"""One set of cases with every key that looks inside a stage, in each form that a log takes."""

from datetime import datetime, timedelta
from random import Random

import polars as pl
from polars.testing import assert_frame_equal

CONTRACT = {
    "case_id": "id",
    "label": "y",
    "groups": ["g", "h"],
    "intersections": "none",
    "stages": [
        {"name": "rule", "reason": "why", "rank": "place"},
        {"name": "review", "score": "score", "recommendation": "advice", "referral": "sent"},
    ],
    "measures": [
        {"name": "price", "after": "review"},
        {"name": "wait", "from": "came", "to": "went"},
    ],
    "appeals": {"filed": "filed", "overturned": "won"},
    "explore": ["channel"],
    "period": {"column": "came"},
    "versions": ["model"],
}
FOR_EVENTS = CONTRACT | {"events": {"activity": "step", "time": "at", "outcome": "outcome"}}


def cases(n=300, seed=1):
    random, rows = Random(seed), []
    for number in range(n):
        came = datetime(2025, 1, 1) + timedelta(hours=random.randrange(2000))
        rule = random.random() < 0.8
        filed = not rule and random.random() < 0.5
        rows.append(
            {
                "id": number,
                "g": random.choice(["A", "A", "B", None]),
                "h": random.choice("xxy"),
                "y": random.choice([True, False, None]),
                "rule": rule,
                "why": None if rule else random.choice(["late", "late", "blurred", None]),
                "place": random.choice([1, 2, 7, None]),
                "review": random.random() < 0.6 if rule else None,
                "score": random.choice([None, *9 * [round(random.random(), 6)]]) if rule else None,
                "advice": random.choice([True, False]) if rule else None,
                "sent": random.choice(["border", "random"]) if rule else None,
                "price": round(random.gauss(0, 2000), 2),
                "came": came,
                "went": random.choice([None, came + timedelta(hours=random.randrange(1, 900))]),
                "filed": filed,
                "won": random.choice([True, False, None]) if filed else None,
                "channel": random.choice(["web", "post"]),
                "model": "m1" if came.month < 3 else "m2",
            }
        )
    return pl.DataFrame(rows, infer_schema_length=None)


def as_events(log):
    """Each column stands on one event alone."""
    about = ["g", "h", "y", "came", "channel", "model"]
    events = [
        log.select("id", *about, step=pl.lit("came"), at="came"),
        log.select("id", "why", "place", step=pl.lit("rule"), at="came", outcome="rule"),
        log.filter("rule").select(
            "id", "score", "advice", "sent", step=pl.lit("review"), at="came", outcome="review"
        ),
        log.select("id", "price", "filed", "won", step=pl.lit("noted"), at="came"),
        log.drop_nulls("went").select("id", step=pl.lit("went"), at="went"),
    ]
    return pl.concat(events, how="diagonal").sample(fraction=1, shuffle=True, seed=1)


def assert_same_tables(ours, theirs, exact=True):
    for name in theirs.keys() - {"quality"}:
        assert_frame_equal(ours[name], theirs[name], check_exact=exact, rel_tol=1e-9)
