"""The steps that `eval --without` names, and a Completer's list of steps less some of them."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from foretype_lsp.completion import closers, fit, stop
from foretype_lsp.completion.chain import ALL_STEPS, Steps
from foretype_lsp.completion.context.sources.definitions import definitions
from foretype_lsp.completion.context.sources.documents import open_files, same_file
from foretype_lsp.completion.context.sources.repository import repository

# By name: the fields that change, or the functions that leave their list.
STEPS: dict[str, dict[str, Any] | tuple[object, ...]] = {
    "healing": {"heals": False},
    "snippets": {"sources": (), "checks_names": False},
    "same-file": (same_file,),
    "open-files": (open_files,),
    "imports": (definitions,),
    "repository": (repository,),
    "trigger": {"triggers": (), "vetoes": ()},
    "second-try": {"tries_again": False},
    "names": {"checks_names": False},
    "threshold": {"has_threshold": False},
    "first-part": {"offers_first_part": False},
    "past-closers": {"goes_past_closers": False},
    "headers": (stop.at_prompt_text,),
    "closers": (closers.before_doubled_closer, closers.to_what_follows),
    "blocks": (stop.at_scope_end,),
    "following-text": (stop.at_following_text,),
    "loops": (stop.at_loop,),
    "whole-statements": (fit.at_whole_statement,),
    "open-ends": (fit.without_open_ends,),
    "indentation": (fit.indented,),
    "syntax": (fit.without_new_errors,),
}


def steps_without(names: Iterable[str]) -> Steps:
    steps = ALL_STEPS
    for name in names:
        if not isinstance(change := STEPS[name], dict):
            lists = {it: getattr(steps, it) for it in ("sources", "ends", "fits")}
            change = {it: tuple(f for f in own if f not in change) for it, own in lists.items()}
        steps = replace(steps, **change)
        if name == "blocks":  # something must still end the answer
            steps = replace(steps, ends=(stop.at_line_end, *steps.ends))
    return steps
