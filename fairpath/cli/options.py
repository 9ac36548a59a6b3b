"""The flags that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

import typer

Logs = Annotated[list[str], typer.Argument(metavar="LOG...", help="Files, folders or globs.")]
ContractFile = Annotated[
    str | None, typer.Option("--contract", metavar="FILE", help="The contract, in YAML or JSON.")
]
NeededContract = Annotated[
    str, typer.Option("--contract", metavar="FILE", help="The contract, in YAML or JSON.")
]
Groups = Annotated[
    list[str] | None,
    typer.Option("--group", metavar="COLUMN", help="An attribute to compare by. Repeatable."),
]
Stages = Annotated[
    list[str] | None,
    typer.Option("--stage", metavar="COLUMN", help="A yes/no stage. Repeat in path order."),
]
Label = Annotated[
    str | None, typer.Option("--label", metavar="COLUMN", help="The true outcome, as yes or no.")
]
Out = Annotated[
    Path | None, typer.Option("--out", metavar="DIR", help="Where to write the report and tables.")
]
Engine = Annotated[Literal["polars", "spark"], typer.Option(help="What counts the log.")]
Unmasked = Annotated[bool, typer.Option("--unmasked", help="Show small counts, for internal use.")]
Strict = Annotated[
    bool, typer.Option("--strict", help="Exit with 4 if the verdict is inconclusive.")
]
Since = Annotated[str | None, typer.Option(metavar="YYYY-MM-DD", help="The first day to audit.")]
Until = Annotated[str | None, typer.Option(metavar="YYYY-MM-DD", help="The last day to audit.")]
ExpectedCases = Annotated[
    int | None, typer.Option(metavar="N", help="Stop unless the audit has this many cases.")
]
