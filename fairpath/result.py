"""What `audit` returns."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field

from fairpath.analyses.measure import Measured
from fairpath.disclosure.publish import publish
from fairpath.disclosure.published import Published, Tables
from fairpath.outputs import files, terminal
from fairpath.quality.findings import Finding


@dataclass(frozen=True, repr=False, eq=False)
class Result(Tables):
    """A finished audit. Its tables are unmasked; what it writes or prints is masked."""

    _findings: Sequence[Finding]
    _measured: Measured
    _published: dict[bool, Published] = field(default_factory=dict)

    def _publish(self, unmasked: bool) -> Published:
        if unmasked not in self._published:
            self._published[unmasked] = publish(
                self._measured.paths,
                self._findings,
                self._measured,
                self.verdict,
                unmasked=unmasked,
            )
        return self._published[unmasked]

    def write(self, folder: str | os.PathLike[str], *, unmasked: bool = False) -> None:
        """Writes the tables, `audit.duckdb` and `audit.json`, in place of an earlier audit's."""
        files.write(self._publish(unmasked), folder)

    def summary(self, *, unmasked: bool = False) -> str:
        """The text that the command prints."""
        return terminal.as_text(terminal.summary(self._publish(unmasked)))

    def __str__(self) -> str:
        return self.summary()
