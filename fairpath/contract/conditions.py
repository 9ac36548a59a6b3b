"""Parses a user's SQL, and refuses anything but one expression over the columns of one row."""

from functools import lru_cache
from typing import Annotated

import sqlglot
from pydantic import AfterValidator
from sqlglot import exp

from fairpath import limits
from fairpath.contract.base import Text
from fairpath.wording import inert, quoted

#: Each kind of node that may appear, with the parts that it may have. Listing the parts keeps a
#: clause that is parsed but not understood from being dropped in silence.
_ONE, _TWO = "this", "this expression"
_ALLOWED: dict[type[exp.Expr], str] = {
    **dict.fromkeys([exp.Paren, exp.Not, exp.Neg, exp.Boolean, exp.Var, exp.Trim], _ONE),
    **dict.fromkeys([exp.Lower, exp.Upper, exp.Length, exp.Abs, exp.Floor, exp.Ceil], _ONE),
    **dict.fromkeys([exp.Year, exp.Month, exp.Day, exp.DataType], _ONE),
    **dict.fromkeys([exp.And, exp.Or, exp.EQ, exp.NEQ, exp.GT, exp.GTE, exp.LT, exp.LTE], _TWO),
    **dict.fromkeys([exp.NullSafeEQ, exp.NullSafeNEQ, exp.Nullif, exp.Extract], _TWO),
    **dict.fromkeys([exp.Add, exp.Sub, exp.Mul, exp.Div, exp.Mod, exp.Left, exp.Right], _TWO),
    **dict.fromkeys([exp.StartsWith, exp.EndsWith, exp.Contains], _TWO),
    **dict.fromkeys([exp.Like, exp.ILike, exp.Is], f"{_TWO} negate"),
    **dict.fromkeys([exp.Cast, exp.TryCast], "this to safe requires_string"),
    **dict.fromkeys([exp.Greatest, exp.Least], "this expressions ignore_nulls"),
    **dict.fromkeys([exp.In, exp.Coalesce], "this expressions"),
    exp.Null: "",
    exp.Literal: "this is_string",
    exp.Identifier: "this quoted",
    exp.Column: "this table db catalog",
    exp.Between: "this low high",
    exp.Case: "this ifs default",
    exp.If: "this true false",
    exp.DPipe: f"{_TWO} safe",
    exp.Concat: "expressions safe coalesce",
    exp.Substring: "this start length",
    exp.Replace: f"{_TWO} replacement",
    exp.Round: "this decimals",
    exp.Interval: "this unit",
    exp.DateDiff: f"{_TWO} unit date_part_boundary",
}


@lru_cache(maxsize=256)
def parse(sql: str) -> exp.Expr:
    """The syntax tree of a vetted expression. Raises ValueError with the reason otherwise."""
    if len(sql) > limits.SQL_CHARACTERS:
        raise ValueError(f"is longer than the limit of {limits.SQL_CHARACTERS:,} characters.")
    too_deep = f"is nested more than {limits.SQL_DEPTH} deep. Shorten it; IN (...) takes a list."
    dialect = sqlglot.Dialect.get_or_raise("duckdb")
    try:
        trees = dialect.parse_into(exp.Condition, sql)
    except RecursionError:
        raise ValueError(too_deep) from None
    except Exception as error:  # the parser's failures on odd input are not all of its own type
        details = getattr(error, "errors", None) or [{}]
        near = f" near {quoted(word)}" if (word := details[0].get("highlight")) else ""
        raise ValueError(
            f"is not one SQL expression{near}. Put text in 'single quotes', and a column name "
            'that has spaces or signs in "double quotes".'
        ) from None
    if len(trees) != 1 or trees[0] is None:
        raise ValueError("must be exactly one SQL expression.")
    for node in trees[0].walk():
        if node.depth > limits.SQL_DEPTH:
            raise ValueError(too_deep)
        _vet(node)
    if not trees[0].find(exp.Column):
        raise ValueError("reads no column, so it is the same for every case. Name a column in it.")
    return trees[0]


def _vet(node: exp.Expr) -> None:
    if isinstance(node, exp.Query) or node.args.get("query"):
        raise ValueError(
            "may not hold a subquery or read another table. Use `join` to bring in other columns."
        )
    parts = {part for part, value in node.args.items() if value}
    if type(node) not in _ALLOWED or not parts <= set(_ALLOWED[type(node)].split()):
        raise ValueError(
            f"cannot use {inert(node.sql('duckdb'))}. A condition reads the columns of one row, "
            "with the operators and functions in docs/contract.md."
        )


def column_name(node: exp.Column) -> str:
    """The name of the column that a node reads; dots are part of it."""
    return ".".join(part.name for part in node.parts)


def columns_in(sql: str) -> list[str]:
    """The columns that an expression reads."""
    return list(dict.fromkeys(column_name(node) for node in parse(sql).find_all(exp.Column)))


def _vetted(sql: str) -> str:
    parse(sql)
    return sql


Sql = Annotated[Text, AfterValidator(_vetted)]
