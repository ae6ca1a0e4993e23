"""The typing script, and how a replay counts time and saved keys."""

import time
from pathlib import Path

import pytest

from foretype_instruments.bench.costs import library_modules
from foretype_instruments.bench.typing.replay import KeyEdit, Press, Reply, keys_saved, replay
from foretype_instruments.bench.typing.script import Key, Passage, Script, write_script
from foretype_instruments.bench.typing.sides import PeerSide

FILES = {Path(f"{name}.py"): library_modules()[name] for name in ("argparse", "tarfile")}


class Editor:
    """Applies each edit to its own copy. As an oracle, it suggests the true rest of the line."""

    def __init__(self, script, oracle=False):
        self.documents, self.edits, self.arrivals = dict(script.documents), [], []
        keys = [key for stint in script.stints for key in stint if oracle and not key.slip]
        self._rests = {(k.passage.file, k.cursor): k.passage.text[k.done :] for k in keys}

    def arrive(self, file, text, cursor):
        assert text == self.documents[file]
        self.arrivals.append(file)

    async def press(self, edit):
        text = self.documents[edit.file]
        self.documents[edit.file] = text[: edit.start] + edit.inserted + text[edit.end :]
        assert self.documents[edit.file] == edit.after
        self.edits.append(edit)
        rest = self._rests.get((edit.file, edit.cursor), "")
        return Reply(rest.partition("\n")[0], time.perf_counter(), model_calls=1)


async def run(script, side, pace=0):
    return await replay(script, side, pace, lambda keys: None)


@pytest.mark.parametrize("oracle", [False, True])
@pytest.mark.parametrize("seed", range(4))
async def test_the_keys_write_the_files_again(seed, oracle):
    script = write_script(FILES, 1600, seed)
    editor = Editor(script, oracle)
    presses = await run(script, editor)
    for file, text in editor.documents.items():
        assert FILES[file].startswith(text)
        assert len(text) > len(script.documents[file]) + 800
    assert (len(presses) < sum(map(len, script.stints))) == oracle  # Tab spares keys
    saved, keys = keys_saved(presses)
    assert saved > 0.8 * keys if oracle else saved == 0
    assert 1600 <= keys < 2200


async def test_a_script_has_every_kind_of_key():
    script = write_script(FILES, 1600, 0)
    assert script.documents == write_script(FILES, 1600, 0).documents
    assert script.documents != write_script(FILES, 1600, 1).documents
    editor = Editor(script)
    presses = await run(script, editor)
    changes = {(edit.before[edit.start : edit.end], edit.inserted) for edit in editor.edits}
    assert {("", "()"), (")", ")"), ("", "\n        ")} <= changes
    assert any(deleted.isalpha() and not inserted for deleted, inserted in changes)
    assert {edit.cursor == len(edit.after) for edit in editor.edits} == {True, False}
    first, second = FILES
    assert editor.arrivals[:6] == [first, first, second, second, first, second]
    firsts = [press.kind for press in presses if press.kind != "steady"]
    assert firsts[:6] == ["cold"] * 4 + ["return"] * 2


async def test_a_larger_file_gets_the_same_keys():
    small, large = (write_script(FILES, 40, 0, scale) for scale in (1, 10))
    editors = Editor(small), Editor(large)
    await run(small, editors[0])
    await run(large, editors[1])
    for one, other in zip(editors[0].edits, editors[1].edits, strict=True):
        assert one.inserted == other.inserted
        assert other.after.endswith(one.after)
        assert 9 < len(other.after) / len(one.after) < 11


async def test_a_key_with_no_reply_waits_for_the_next_reply():
    passage = Passage(Path("a.py"), 0, "abcd")
    script = Script({passage.file: ""}, [[Key(passage, done, done) for done in (1, 2, 3, 4)]])

    class Dropping(Editor):
        async def press(self, edit):
            reply = await super().press(edit)
            return None if edit.inserted in "bc" else reply

    _, second, third, last = await run(script, Dropping(script), pace=0.01)
    for press in (second, third, last):
        assert press.at + press.milliseconds / 1000 == pytest.approx(last.reply.at, abs=1e-6)
    assert second.at < third.at < last.at


async def test_a_place_is_cold_until_the_model_has_answered_there():
    passage = Passage(Path("a.py"), 0, "abcd")
    script = Script({passage.file: ""}, [[Key(passage, done, done) for done in (1, 2, 3, 4)]])

    class Remembering(Editor):
        async def press(self, edit):
            return Reply("", time.perf_counter(), model_calls=int(edit.inserted == "b"))

    presses = await run(script, Remembering(script))
    assert [press.kind for press in presses] == ["cold", "cold", "steady", "steady"]


def test_only_right_suggestions_save_keys_and_each_costs_a_tab():
    passage = Passage(Path("a.py"), 0, "total = 1\n    x")
    keys = [Key(passage, done, done) for done in range(1, 10)] + [Key(passage, 15, 11)]
    replies = {1: "otal + 2", 2: "tal", 3: "al = 1", 5: " = 1\n    x"}
    presses = [Press(key, "steady", False, Reply(replies.get(key.done, ""), 0)) for key in keys]
    # "tal" is three keys for one, and passes the next suggestion. Enter and its indent are one.
    assert keys_saved(presses) == (2 + 5, 11)


async def test_the_peer_is_asked_for_every_key_that_it_has_no_answer_to():
    class Peer:
        def recall(self, file, text, cursor):
            return "known" if cursor == 2 else None

        def answer(self, file, text, cursor):
            return "new", 1, 1

    side = PeerSide(Peer())
    replies = [await side.press(KeyEdit(Path(), "", 0, 0, "", "", cursor)) for cursor in (1, 2, 3)]
    assert [(it.text, it.model_calls) for it in replies] == [("new", 1), ("known", 0), ("new", 1)]
