"""Times the decoding of lines of real files, with drafts and without."""

import random
import re
import time
from collections.abc import Iterator, Sequence

from foretype_inference.api import ForetypeError, Piece, Request
from foretype_inference.engine.decode import Decoder
from foretype_inference.engine.reading import check_tokens
from foretype_inference.prompt.builder import PromptBuilder
from foretype_instruments.bench.report import Report, processor
from foretype_instruments.bench.sides import Contest

_RUN = 10  # neighbouring lines, which share a prefill
_LINE_START = re.compile(r"^[ \t]*(?=\S)", re.MULTILINE)


def compare_drafts(contest: Contest, texts: Sequence[str], lines: int, seed: int) -> Report:
    """Each line is written from its indentation, after a cached prompt and no earlier answer."""
    loaded, tokenizer = contest.loaded, contest.tokenizer
    builder = PromptBuilder(tokenizer, contest.family, loaded.limits.token_budget)
    cache = loaded.model.new_cache(loaded.limits.context)
    decoders = {
        name: Decoder(loaded.model, tokenizer, None, drafts)
        for name, drafts in (("With drafts", True), ("Without", False))
    }
    milliseconds, steps = dict.fromkeys(decoders, 0.0), dict.fromkeys(decoders, 0.0)
    same = 0
    for done, (text, cursor) in zip(range(lines), _places(texts, seed), strict=False):
        contest.announce("Decoding lines", done / lines)
        request = Request("", text[:cursor], text[cursor:].partition("\n")[2], max_lines=1)
        prompt = builder.build(request)
        check_tokens(loaded.model, prompt.ids + prompt.taken_back)
        list(decoders["Without"].answer(Request("", "", "", max_tokens=0), prompt, cache))
        answers = set()
        for name in sorted(decoders, reverse=done % 2 == 0):
            cache.rewind(len(prompt.ids))
            start = time.perf_counter()
            events = list(decoders[name].answer(request, prompt, cache))
            milliseconds[name] += (time.perf_counter() - start) * 1000 / lines
            steps[name] += events.count(None) / lines
            answers.add("".join(event.text for event in events if isinstance(event, Piece)))
        same += len(answers) == 1
    setup = {"model": loaded.located.name, "kernels": loaded.kernels, "threads": loaded.threads}
    report = Report({**setup, "lines": lines, "processor": processor()})
    report.add_race("line", "A line, mean", [*decoders], [*milliseconds.values()])
    report.add("steps", "Steps of the model for a line", "steps", steps)
    report.add("same", "Lines that come out the same", "%", {"With drafts": 100 * same / lines})
    return report


def _places(texts: Sequence[str], seed: int) -> Iterator[tuple[str, int]]:
    places = [(text, line.end()) for text in texts for line in _LINE_START.finditer(text)]
    if not places:
        raise ForetypeError("These files have no lines to decode.")
    chance = random.Random(seed)
    while True:
        first = chance.randrange(len(places))
        yield from places[first : first + _RUN]
