"""Folds an event log into a row for each case."""

from collections import Counter
from dataclasses import dataclass

import polars as pl

from fairpath import limits
from fairpath.contract.conditions import columns_in
from fairpath.contract.shapes import Events
from fairpath.counting.expressions import KeyReader
from fairpath.counting.guard import TooManyValues
from fairpath.counting.ids import id_is_empty
from fairpath.counting.keys import Key, Step
from fairpath.counting.operands import Operand, inner_name
from fairpath.counting.scan import FLAG, KEEP, flag
from fairpath.counting.states import CODE, UNEXPECTED, Reading, matched_name, with_match_keys
from fairpath.counting.tally import SUM, Facts
from fairpath.matching import NOT_AVAILABLE, match_key, name_key
from fairpath.values.text import among, as_text, match_keys, trimmed

#: Of events at one time, those later in this list are taken to have come later.
_TIE_ORDER = ["unknown", "pending", "failed", "withdrawn", "skipped", "passed"]
_CASE, _KIND, _WHEN, _ORDER = "case", "kind", "when", "order"


def state_name(place: int) -> str:
    return f"state {place}"


def tries_name(place: int) -> str:
    """The key that says whether a case tried a stage never (0), once (1) or more often (2)."""
    return f"tries {place}"


def attempts_name(place: int) -> str:
    return f"{SUM}attempts {place}"


@dataclass(frozen=True)
class Folder:
    reader: KeyReader
    events: Events
    facts: Facts

    @property
    def ids(self) -> list[str]:
        return list(map(inner_name, self.reader.plan.contract.case_id))

    def cases(self, rows: pl.DataFrame) -> pl.DataFrame:
        """`rows` must hold every event of its cases."""
        no_id = rows.select(id_is_empty(self.reader.plan.contract.case_id, rows.schema)).to_series()
        self.facts.add("empty_id", n=float(no_id.sum()))
        rows = rows.filter(~no_id).with_columns(self._when().alias(_WHEN))
        rows = rows.with_row_index(_CASE).with_columns(pl.col(_CASE).first().over(self.ids))
        flags = [name for name in rows.columns if name.startswith(FLAG)]
        cases = rows.group_by(_CASE).agg(
            *(pl.col(name).all() for name in flags),
            (pl.col(_WHEN).is_null().any()).alias(flag("no_time")),
        )
        unread = self._unread_times(rows)
        cases = cases.with_columns(pl.col(_CASE).is_in(unread.implode()).alias(flag("bad_time")))
        for part in [
            *(self._described(rows, c) for c in self.reader.plan.case_columns),
            *self._kept(rows),
        ]:
            cases = cases.join(part, on=_CASE, how="left")
        return self._with_states(cases, rows).drop(_CASE)

    def _when(self) -> pl.Expr:
        """A number that rises with time."""
        operands = self.reader.operands
        value = operands.column(self.events.time)
        if value.kind in ("number", "answer"):
            return value.expr.cast(pl.Float64)
        if value.kind == "time" or "%" in (operands.spellings.format.dates or ""):
            return operands.time(value).dt.epoch("us").cast(pl.Float64)
        is_number = value.expr.str.contains(r"^-?[0-9]+([.,][0-9]+)?$")
        number = Operand(pl.when(is_number).then(value.expr), "text", value.name)
        time = Operand(pl.when(~is_number).then(value.expr), "text", value.name)
        return pl.coalesce(operands.time(time).dt.epoch("us"), operands.number(number))

    def _unread_times(self, rows: pl.DataFrame) -> pl.Series:
        """The cases with a time that is written, yet cannot be read."""
        value = self.reader.operands.column(self.events.time)
        written = match_keys(self.reader.operands.text(value))
        timeless = rows.filter(pl.col(_WHEN).is_null())
        return timeless.filter(written.is_not_null() & ~among(written, NOT_AVAILABLE))[_CASE]

    def _described(self, rows: pl.DataFrame, column: str) -> pl.DataFrame:
        """A case's value of a column: the earliest that is not empty, and whether others differ."""
        name = inner_name(column)
        dtype = rows.schema[name]
        given = rows.select(_CASE, _WHEN, name).filter(
            self.reader.operands.column(column).expr.is_not_null()
        )
        spread = given.group_by(_CASE).agg(pl.col(name).min(), most=pl.col(name).max())
        mixed = spread.filter(pl.col(name) != pl.col("most"))[_CASE]
        key = match_keys(trimmed(as_text(pl.col(name), dtype)))
        # Beside a real value, NA is only how an export fills the other rows.
        real = pl.col("key").filter(~pl.col("filler"))
        resolved = (
            given.filter(pl.col(_CASE).is_in(mixed.implode()))
            .with_columns(key=key)
            .with_columns(filler=among(pl.col("key"), NOT_AVAILABLE))
            .sort("filler", _WHEN, name, nulls_last=True)
            .group_by(_CASE)
            .agg(pl.col(name).first(), (real.n_unique() > 1).alias(flag("conflict", column)))
        )
        steady = spread.filter(pl.col(name) == pl.col("most")).drop("most")
        return pl.concat([steady, resolved], how="diagonal")

    def _kept(self, rows: pl.DataFrame) -> list[pl.DataFrame]:
        """`where` keeps a case if it holds on any row, with empty cells filled from the case."""
        where = self.reader.plan.contract.where
        if where is None:
            return []
        filled = rows
        for column in dict.fromkeys(map(name_key, columns_in(where))):
            name, own = inner_name(column), self.reader.operands.column(column)
            known = self._described(rows, column).select(_CASE, known=name)
            has_value = self.reader.operands.filled(own).expr.is_not_null()
            filled = (
                filled.join(known, on=_CASE, how="left")
                .with_columns(pl.when(has_value).then(name).otherwise("known").alias(name))
                .drop("known")
            )
        holds = filled.select(_CASE, self.reader.condition(where).alias(KEEP))
        return [holds.group_by(_CASE).agg(pl.col(KEEP).max())]

    def _kinds(self, rows: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The distinct kinds of event, and the case, time and kind of each row."""
        keys = self.reader.plan.stage_keys
        names = [key.name for key in keys]
        keyed = rows.select(_CASE, _WHEN, *map(self.reader.expression, keys))
        kinds = keyed.group_by(names).len("events").with_row_index(_KIND)
        if many := [
            k for k in keys if kinds[k.name].drop_nulls().n_unique() > limits.DISTINCT_VALUES
        ]:
            raise TooManyValues(many)
        events = keyed.join(kinds.drop("events"), on=names, nulls_equal=True).drop(names)
        texts = [key for key in keys if key.is_text]
        kinds = kinds.with_columns(as_text(pl.col(k.name), kinds.schema[k.name]) for k in texts)
        for key in texts:
            self._record("value", key.name, kinds, pl.col(key.name))
        return with_match_keys(kinds, keys), events

    def _record(self, kind: str, subject: str, kinds: pl.DataFrame, value: pl.Expr) -> None:
        for found, n in kinds.select(value.alias("value"), "events").drop_nulls().iter_rows():
            self.facts.add(kind, subject, found, n=n)

    def _event_state(self, step: Step) -> pl.Expr:
        """What one event says of a stage; null if nothing."""
        reading = Reading(step)
        if not self.events.outcome:
            return reading.matched()
        activity = pl.col(matched_name(Key("value", name_key(self.events.activity))))
        owned = among(activity, set(map(match_key, step.stage.activity or [step.stage.name])))
        blank = reading.matched().is_null() & reading.is_blank()
        return pl.when(owned & blank).then(CODE["unknown"]).when(owned).then(reading.own_state())

    def _is_attempt(self, step: Step) -> pl.Expr:
        """An event that decides the stage. One that fails several stages is no try at this one."""
        state = self._event_state(step)
        if self.events.outcome or not step.stage.failed or not step.stage.failed.listed:
            return state.is_in([CODE["passed"], CODE["failed"]])
        failures = [s.stage.failed for s in self.reader.plan.steps if s.stage.failed]
        uses = Counter(value for test in failures for value in set(map(match_key, test.listed)))
        shared = among(
            pl.col(matched_name(step.key(step.stage.failed))), [v for v in uses if uses[v] > 1]
        )
        return (state == CODE["passed"]) | ((state == CODE["failed"]) & ~shared)

    def _with_states(self, cases: pl.DataFrame, rows: pl.DataFrame) -> pl.DataFrame:
        kinds, events = self._kinds(rows)
        for place, step in enumerate(self.reader.plan.steps):
            reading, stage = Reading(step), step.stage
            meaning = kinds.with_columns(
                state=self._event_state(step).cast(pl.UInt8),
                attempt=self._is_attempt(step),
                applies=reading.holds(stage.applies) if stage.applies else pl.lit(False),
            )
            odd = meaning.filter(pl.col("state") == UNEXPECTED)
            self._record("unexpected", str(place), odd, reading.unexpected_value())
            relevant = meaning.filter(pl.col("state").is_not_null() | pl.col("applies"))
            own = events.join(relevant.select(_KIND, "state", "attempt", "applies"), on=_KIND)
            cases = cases.join(self._decided(own, step), on=_CASE, how="left")
            cases = cases.with_columns(self._stage_columns(place, step))
            cases = cases.drop("state", "attempt", "applies", "tied")
        return cases

    def _decided(self, own: pl.DataFrame, step: Step) -> pl.DataFrame:
        """For each case with events at a stage, the state that they leave it in."""
        attempt, state = step.stage.attempt or self.events.attempt, pl.col("state")
        summary = own.group_by(_CASE).agg(
            pl.col("attempt").sum(), pl.col("applies").any(), least=state.min(), most=state.max()
        )
        open_question = (pl.col("least") != pl.col("most")) & (pl.col("most") != UNEXPECTED)
        if attempt == "any":
            open_question &= pl.col("least") > CODE["skipped"]
        # Only cases whose events disagree need putting in order, and they are few.
        doubtful = summary.filter(open_question)[_CASE]
        order = state.replace_strict([CODE[s] for s in _TIE_ORDER], range(len(_TIE_ORDER)))
        moment = pl.col(_WHEN).fill_null(float("-inf"))
        edge = moment.min() if attempt == "first" else moment.max()
        chosen = (
            own.filter(pl.col(_CASE).is_in(doubtful.implode()) & (state != CODE["unknown"]))
            .filter(moment == edge.over(_CASE))
            .sort(order.alias(_ORDER), descending=attempt != "first")
            .group_by(_CASE)
            .agg(chosen=state.first(), tied=state.n_unique() > 1)
        )
        plain = pl.when(pl.col("most") == UNEXPECTED).then("most").otherwise("least")
        return summary.join(chosen, on=_CASE, how="left").select(
            _CASE, "attempt", "applies", "tied", state=pl.coalesce("chosen", plain)
        )

    def _stage_columns(self, place: int, step: Step) -> list[pl.Expr]:
        stage, state = step.stage, pl.col("state")
        if stage.empty:
            state = pl.when(state != CODE["unknown"]).then(state)
        can_fail = self.events.outcome or stage.failed
        final = state.fill_null(CODE[stage.empty or ("pending" if can_fail else "failed")])
        if stage.applies:
            final = pl.when("applies").then(final).otherwise(CODE["skipped"])
        failed_by_event = (pl.col("state") == CODE["failed"]).cast(pl.UInt32)
        attempts = pl.max_horizontal("attempt", failed_by_event, 0).cast(pl.Int64)
        return [
            final.cast(pl.UInt8).alias(state_name(place)),
            attempts.clip(0, 2).cast(pl.UInt8).alias(tries_name(place)),
            attempts.alias(attempts_name(place)),
            pl.col("tied").alias(flag("tied", str(place))),
        ]
