"""Precision against coverage, as a picture."""

from pathlib import Path

from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from foretype_inference.api import ForetypeError
from foretype_instruments.evaluation.report import Evaluation
from foretype_instruments.outputs import check_output

# By this, a later run knows a picture that it may replace.
_MAKER = "Drawn by a Foretype command"
_MAKER_KEYS = {".svg": "Creator", ".pdf": "Creator", ".png": "Software"}


def check_format(file: Path) -> None:
    if file.suffix[1:].lower() not in FigureCanvasBase.get_supported_filetypes():
        raise ForetypeError(f"Cannot draw {file}; end its name with .svg, .png or .pdf.")
    check_output(
        file, lambda start: _MAKER.encode() in start and file.suffix.lower() in _MAKER_KEYS
    )


def plot(report: Evaluation, file: Path) -> None:
    figure = Figure(figsize=(7, 4.5), layout="constrained")
    axes = figure.subplots()
    for index, (language, group) in enumerate(report.languages.items()):
        colour = f"C{index}"
        points = [(p.shown, p.right_when_shown) for p in group.curve]
        known = [(shown.value, right) for shown, right in points if shown and right]
        coverage = [shown for shown, _ in known]
        label = f"{language} ({group.holes} holes)"
        axes.plot(coverage, [right.value for _, right in known], ".-", color=colour, label=label)
        lows, highs = [right.low for _, right in known], [right.high for _, right in known]
        axes.fill_between(coverage, lows, highs, color=colour, alpha=0.12, linewidth=0)
        shown, right = group.figures["shown"], group.figures["right_when_shown"]
        if shown and right:
            axes.plot(shown.value, right.value, "o", color=colour, markersize=11, fillstyle="none")
    axes.set(
        title=f"Automatic suggestions by threshold (ringed: {report.setup['threshold']})",
        xlabel="Coverage: share of holes with a suggestion shown",
        ylabel="Precision: right when shown, with 95% interval",
        xlim=(0, 1.02),
        ylim=(0, 1.02),
    )
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    axes.grid(alpha=0.3)
    axes.legend(loc="lower left")
    save(figure, file)


def save(figure: Figure, file: Path) -> None:
    key = _MAKER_KEYS.get(file.suffix.lower())
    try:
        figure.savefig(file, metadata={key: _MAKER} if key else None)
    except OSError as error:
        raise ForetypeError(f"Cannot write {file}: {error.strerror}.") from error
