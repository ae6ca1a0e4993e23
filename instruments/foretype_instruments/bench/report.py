"""A benchmark's figures, as JSON or as a Markdown table."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field

from foretype_inference.machine import processor as processor


@dataclass(frozen=True)
class Row:
    key: str  # stable, for programs
    measure: str
    unit: str
    values: dict[str, float]  # by side; a side may be missing
    speedup: float | None = None  # the peer's time over ours


@dataclass
class Report:
    setup: dict[str, object]
    rows: list[Row] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def add(self, key: str, measure: str, unit: str, values: dict[str, float]) -> None:
        self.rows.append(Row(key, measure, unit, values))

    def add_race(self, key: str, measure: str, names: list[str], times: Sequence[float]) -> None:
        """Our milliseconds, then the peer's if it ran."""
        speedup = times[1] / times[0] if len(times) == 2 else None
        self.rows.append(Row(key, measure, "ms", dict(zip(names, times, strict=True)), speedup))

    def json(self) -> str:
        return json.dumps(asdict(self))

    def text(self) -> str:
        names = list(dict.fromkeys(name for row in self.rows for name in row.values))
        lines = [["Measure", *names, "Speed-up"]]
        for row in self.rows:
            cells = [_figure(row.values.get(name), row.unit) for name in names]
            lines.append([row.measure, *cells, _figure(row.speedup, "x")])
        columns = [column for column in zip(*lines, strict=True) if any(column[1:])]
        padded = [[cell.ljust(max(map(len, column))) for cell in column] for column in columns]
        ruled = [[head, "-" * len(head), *cells] for head, *cells in padded]
        table = "\n".join(f"| {' | '.join(line)} |" for line in zip(*ruled, strict=True))
        setup = "; ".join(f"{key}: {value}" for key, value in self.setup.items() if value)
        return "\n\n".join([setup, table, *self.notes])


def _figure(value: float | None, unit: str) -> str:
    if value is None:
        return ""
    if unit in ("%", "x"):
        return f"{value:.2f}{unit}"
    if not unit:
        return f"{value:,.3f}"
    return f"{value:,.{0 if value >= 100 or isinstance(value, int) else 1}f} {unit}"
