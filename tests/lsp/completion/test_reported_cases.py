"""Kinds of faults that users of other completion tools reported: `fit.jsonl` in the test data."""

import json

from support.cases import Model, complete, cuts


async def test_each_case_leaves_a_right_file(test_data):
    lines = (test_data / "fit.jsonl").read_text(encoding="utf-8").splitlines()
    wrong = {}
    for case in map(json.loads, lines):
        invoked = case["trigger"] == "invoked"
        for pieces in cuts(case["model"]):
            options = {"path": case["file"], "language": case["language"], "invoked": invoked}
            shown = (await complete(case["text"], Model(pieces), **options)).text
            if case["text"].replace("▮", shown) not in case["right"]:
                wrong[case["text"]] = (case["language"], case["model"], shown)
    assert len(lines) >= 114
    assert not wrong, "\n".join(map(repr, wrong.items()))
