"""When to speak, what is asked of the model, and how much of its answer is read."""

import asyncio

import pytest

from foretype_inference.api import CHARACTERS_PER_TOKEN
from foretype_instruments.evaluation.ablation import STEPS
from foretype_lsp.settings import Settings
from support.cases import Model, check, complete, cuts

REACH = 1024 * CHARACTERS_PER_TOKEN


@pytest.mark.parametrize(
    "marked", ["x = (a\n▮+ b)", "if a:\n    ▮go()", "x = to▮tal", "▮", "\n▮\n"]
)
async def test_the_model_is_asked_only_by_hand_where_a_suggestion_is_in_the_way(marked):
    model = Model(["name"])
    assert (await complete(marked, model)).reason
    assert not model.requests
    await complete(marked, model, invoked=True)
    assert model.requests


@pytest.mark.parametrize(("marked", "answer"), [("f({\n  a: 1,\n▮", "})"), ("f(g(a▮", "));")])
async def test_closers_alone_are_offered_only_by_hand(marked, answer):
    await check(marked, answer, "", path="a.js")
    await check(marked, answer, answer, path="a.js", invoked=True)


@pytest.mark.parametrize(
    ("marked", "answer", "expected"),
    [
        ("a = ▮", "¿first + 1\n", ""),
        ("a = ▮", "one¿\nb", ""),  # the end of the line counts, and the rest is too short
        ("a = ▮", "self.total¿\nb", "self.total"),
        ("a = ▮", "self.total + ¿tax\n", "self.total"),
        ("a = ▮", "settings.time¿out\n", "settings"),
        ("a = ▮", "self.time¿out\n", ""),
        ("a = ▮", "os.path.join(¿b)\n", "os.path.join"),
        ("f(▮)", "os.path.join(¿b))\n", ""),
        ("f(▮)", "n)¿ + 1\n", "n"),
        ("f(▮)", "n¿)\n", ""),
        ("def f():\n    ▮", "a = 1\n    b = 2\n    c = ¿3\n", "a = 1\n    b = 2"),
        ("def f():\n    ▮", "a = 1\n    if a:\n        ¿go()\n", "a = 1"),
        ("def f():\n    ▮", "a = 1\n    b = [\n        2,\n        ¿3]\n", "a = 1"),
        ("for ▮", "a in b:\n    ¿go()\n", "a in b:"),
    ],
)
async def test_an_automatic_request_gets_the_likely_part(marked, answer, expected):
    suggestion = await check(marked, answer, expected, settings=Settings(threshold=0.4))
    assert expected or "threshold" in suggestion.reason


async def test_the_threshold_is_a_setting_that_an_invoked_request_skips():
    await check("a = ▮", "¿first + 1\n", "first + 1", invoked=True)
    await check("a = ▮", "¿first + 1\n", "first + 1", settings=Settings(threshold=0.01))


@pytest.mark.parametrize(
    ("marked", "pieces", "read"),
    [
        ("a = ▮", ["1", "\n", "b", "c"], 2),
        ("a = ▮", ["¿b", " +", " c"], 1),
        ("abs(▮)", ["n", ")", " +", " 1"], 2),
        ("def f():\n    ▮", ["pass", "\n", "\n", "def", " g"], 4),
        ("a = ▮", ["ab"] * 200, 80),
        (
            "def f():\n    x\n    a = ▮",
            ["[", "\n        1", "\n\n", "class B", ":", "\n", "    c"],
            4,
        ),
    ],
)
async def test_reading_stops_once_nothing_more_can_be_shown(marked, pieces, read):
    suggestion = await complete(marked, Model(pieces))
    assert (suggestion.prompt_tokens, suggestion.reused_tokens) == (7, 3)
    assert suggestion.output_tokens == read


@pytest.mark.parametrize(
    ("answer", "expected"), [("a = 1\n    b = 2\n    c = th", "a = 1\n    b = 2"), ("a = th", "")]
)
async def test_the_deadline_gives_the_whole_lines_that_are_ready(answer, expected):
    options = {"ending": "stall", "settings": Settings(deadline=5)}
    assert "deadline" in (await check("def f():\n    ▮", answer, expected, **options)).reason


async def test_by_hand_reading_stops_at_the_fourth_line_break_in_a_row():
    suggestion = await complete("a = 1▮", Model(["\n"] * 9), invoked=True, without=["second-try"])
    assert (suggestion.text, suggestion.output_tokens) == ("", 4)


async def test_closers_that_start_a_line_are_never_written_over():
    await check("f(\n    ▮)", "first) + 1\n", "first", may_replace=True, invoked=True)


async def test_an_invoked_request_outlasts_the_deadline():
    class Slow(Model):
        async def generate(self, request):
            await asyncio.sleep(0.02)
            async for event in super().generate(request):
                yield event

    slow = {"model": Slow(["1\n"]), "settings": Settings(deadline=1)}
    assert (await complete("a = ▮", **slow, invoked=True)).text == "1"
    assert "deadline" in (await complete("a = ▮", **slow)).reason


@pytest.mark.parametrize("invoked", [False, True])
async def test_a_secret_file_never_reaches_the_model(invoked):
    model = Model(["1"])
    assert "secret" in (await complete("K=▮", model, path=".env", invoked=invoked)).reason
    assert not model.requests


async def test_the_suggestion_extends_the_item_selected_in_a_popup():
    model = Model(["(1)", "\n"])
    assert (await complete("a.app▮", model, selected="end")).text == "end(1)"
    assert model.requests[0].prefix == "a.append"
    await check("a.app▮", "\n", "", selected="end")


@pytest.mark.parametrize(
    ("marked", "suffix"),
    [("f(g[▮])\nb", "\nb"), ('if f("▮"):\nb', ":\nb"), ('f(▮"a")', '"a")'), ('f"{▮}"\n', "\n")],
)
async def test_the_suffix_leaves_out_the_closers_that_an_editor_adds(marked, suffix):
    model = Model([])
    await complete(marked, model, invoked=True)
    assert model.requests[0].suffix == suffix


async def test_a_large_file_is_sliced_around_the_cursor():
    model = Model(["1"])
    await complete("a" * 10**6 + "<▮>" + "b" * 10**6, model, invoked=True)
    [request] = model.requests
    assert request.prefix == "<".rjust(REACH, "a")
    assert request.suffix == ">".ljust(REACH, "b")
    assert request.offset == 10**6 + 1 - REACH


@pytest.mark.parametrize("filler", ["a = 1\n" * 50_000, "a = 1; " * 300_000], ids=["lines", "line"])
async def test_the_steps_work_in_a_large_file(filler):
    await check(f"{filler}\nabs(▮)\n{filler}", "n)", "n")


@pytest.mark.parametrize(("path", "comment"), [("a.py", "#"), ("a.ts", "//"), ("a.lua", "--")])
async def test_the_request_names_the_languages_comment(path, comment):
    model = Model([])
    await complete("a = ▮", model, path=path)
    assert model.requests[0].comment == comment


SWITCHED_OFF = {
    "threshold": ("a = ▮", "¿b\n", "b"),
    "first-part": ("a = ▮", "self.total + ¿tax\n", ""),
    "blocks": ("def f():\n    ▮", "a = 1\n    b = 2\n", "a = 1"),
    "headers": ("a = 1\n▮", "# Path: b.py\n", "# Path: b.py"),
    "following-text": ("▮\nc = 3", "c = 3\n", "c = 3"),
    "loops": ("a = 1\n▮", "a = 1\n", "a = 1"),
    "closers": ("a = 1  # say(▮)", "b)\n", "b)"),
    "whole-statements": ("def f():\n    ▮", "a = 1\n    if a:", "a = 1\n    if a:"),
    "open-ends": ("a = ▮", "MAKE_LIST(1,", "MAKE_LIST(1,"),
    "past-closers": ("a = f(▮)", "b) + 1\n", "b"),
    "indentation": ("def f():\n    ▮", "    pass\n", "    pass"),
    "syntax": ("a = ▮", "1 +\n", "1 +"),
}


@pytest.mark.parametrize("step", list(STEPS)[list(STEPS).index("threshold") :])
async def test_each_step_can_be_switched_off_alone(step):
    marked, answer, expected = SWITCHED_OFF[step]
    options = {"path": "a.c" if step == "open-ends" else "a.py", "may_replace": True}
    await check(marked, answer, expected, without=[step], **options)
    assert (await complete(marked, Model(next(cuts(answer))), **options)).text != expected
