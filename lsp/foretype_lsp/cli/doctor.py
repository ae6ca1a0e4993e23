"""`foretype doctor`: what this installation runs, and the remedy for each problem."""

import json
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import closing
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from foretype_inference.api import ModelOptions, StateListener
from foretype_lsp import __version__
from foretype_lsp.cli.backends import for_editor
from foretype_lsp.cli.options import add_common_flags
from foretype_lsp.installation import places
from foretype_lsp.settings import SPECS, key_of, user_file

if TYPE_CHECKING:
    from foretype_lsp.installation.checkup import Checkup

Facts = dict[str, Any]


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print the findings as JSON")
    add_common_flags(parser)
    parser.set_defaults(run=run)


def run(args: Namespace) -> int:
    from foretype_lsp.installation.checkup import Checkup
    from foretype_lsp.progress import LoadingBar

    checkup = Checkup()
    checkup.read_settings({key_of(name): getattr(args, name) for name in SPECS})
    checkup.find_editors()
    with closing(LoadingBar()) as bar:
        checkup.prove_gpu(lambda options: _examine_gpu(options, bar))
        checkup.try_model(lambda settings: for_editor(settings, bar))
    facts = _facts(checkup)
    print(json.dumps(facts) if args.json else "\n".join(_lines(facts)))
    return 1 if checkup.problems else 0


def _examine_gpu(options: ModelOptions, report: StateListener) -> Facts:
    from foretype_inference.model.gpu.report import examine

    return examine(options, report)


def _facts(checkup: "Checkup") -> Facts:
    import psutil

    settings, trial, memory = checkup.settings, checkup.trial, psutil.virtual_memory()
    speed = trial.speed()
    return {
        "version": __version__,
        "python": places.python(),
        "model": trial.info and {**asdict(trial.info), "load_ms": trial.load_ms},
        "memory": {
            "worker_mb": round(trial.worker_bytes / 1e6) or None,
            "available_mb": round(memory.available / 1e6),
            "total_mb": round(memory.total / 1e6),
        },
        "gpu": checkup.gpu,
        "speed": speed and asdict(speed),
        "trial": trial.suggestion and asdict(trial.suggestion),
        "settings_file": str(user_file()),
        "settings": {
            key_of(name): {
                "value": getattr(settings, name),
                "source": settings.sources.get(name, "default"),
            }
            for name in SPECS
        },
        "editors": [
            {
                "editor": client.editor,
                "place": str(client.place),
                "python": client.python,
                "points_here": client.python and places.is_this_python(client.python),
                "note": client.note or None,
            }
            for client in checkup.clients
        ],
        "problems": [asdict(problem) for problem in checkup.problems],
    }


def _lines(facts: Facts) -> Iterator[str]:
    yield f"Foretype {facts['version']} on {facts['python']}"
    sections = {
        "Model": _model_rows(facts),
        **({"GPU": _gpu_rows(facts["gpu"])} if facts["gpu"] else {}),
        f"Settings (your file is {facts['settings_file']})": _settings_rows(facts),
        "Editors": _editor_rows(facts),
    }
    for title, rows in sections.items():
        yield f"\n{title}"
        yield from (f"  {label:13} {text}" for label, text in rows)
    yield "\nProblems" if facts["problems"] else "\nNo problems found."
    for problem in facts["problems"]:
        yield f"  - {problem['message']}\n    {problem['remedy']}"


def _model_rows(facts: Facts) -> Iterator[tuple[str, str]]:
    model, memory, speed, trial = (facts[key] for key in ("model", "memory", "speed", "trial"))
    yield "model", f"{model['model']}, ready in {model['load_ms']:,} ms" if model else "not loaded"
    if model:
        yield "format", f"{model['format']}, with{'' if model['infill'] else 'out'} infill"
        for key in ("device", "kernels", "weights", "threads", "token_budget"):
            yield key_of(key), model[key]
        yield from (("note", note) for note in model["notes"])
    used = f"{memory['worker_mb']:,} MB in the worker; " if memory["worker_mb"] else ""
    yield "memory", f"{used}{memory['available_mb']:,} of {memory['total_mb']:,} MB available"
    if speed:
        units = {"prompt_tokens_per_second": "prompt tokens a second", "token_ms": "ms a new token"}
        known = [f"{speed[key]:,.1f} {unit}" for key, unit in units.items() if speed[key]]
        yield "speed", f"{', '.join(known)} (from the {speed['source']})"
    if trial:
        answer = repr(trial["text"]) if trial["text"] else f"nothing ({trial['reason']})"
        yield (
            "trial",
            f"in Rectangle.area, 'return self.' got {answer} in {trial['total_ms']:.0f} ms",
        )


def _gpu_rows(gpu: Facts) -> Iterator[tuple[str, str]]:
    yield from ((key, gpu[key]) for key in ("card", "driver", "torch", "triton") if key in gpu)
    if "proofs" in gpu:
        yield "memory", f"{gpu['free_mb']:,} MB free"
    else:
        yield "not in use", "`foretype doctor --device cuda` tries it"
    for proof in gpu.get("proofs", ()):
        outcome = proof["failure"] or f"passed, within {proof['error']:.2%} of the CPU"
        yield "proof", f"{proof['kernels']}, {proof['weights']}: {outcome}"
    yield "note", "Foretype's makers have not run its GPU path on a card, so reports are welcome."


def _settings_rows(facts: Facts) -> Iterator[tuple[str, str]]:
    for key, setting in facts["settings"].items():
        value = "automatic" if setting["value"] is None else setting["value"]
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        yield key, f"{text:13} ({setting['source']})"


def _editor_rows(facts: Facts) -> Iterator[tuple[str, str]]:
    for editor in facts["editors"]:
        starts = editor["python"] or "a command of your own"
        starts = "this installation" if editor["points_here"] else starts
        yield editor["editor"], f"starts {starts} ({editor['place']})"
    for note in dict.fromkeys(editor["note"] for editor in facts["editors"] if editor["note"]):
        yield "note", note
    if not facts["editors"]:
        yield "none set up", "`foretype setup --help` lists the editors"
