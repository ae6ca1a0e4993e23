"""Requests and documents, through one real server on stdio."""

import pytest
import pytest_asyncio
from pygls.exceptions import JsonRpcInvalidParams, JsonRpcRequestCancelled

from foretype_instruments.client import CAPABILITIES
from foretype_lsp.server.document import MAX_DOCUMENT_CHARACTERS
from support.lsp_client import ANSWER, ScriptedEditor, until

pytestmark = pytest.mark.asyncio(loop_scope="module")
URI = "file:///c%3A/project/src/a%20b.py"
INLINE = "textDocument/inlineCompletion"


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def editor(tmp_path_factory):
    editor = ScriptedEditor(tmp_path_factory.mktemp("server"))
    async with editor.serving("--deadline", "0", rootUri="file:///C:/project"):
        await editor.ready()
        yield editor
    assert editor.process.returncode == 0
    assert editor.backend("closed") == ["auto"]
    assert "canary" not in editor.stderr


async def hang(editor, text, **request):
    editor.open(URI, text)
    pending = editor.inline_completion(URI, (0, 99), **request)
    await until(lambda: any(seen["prefix"] == text for seen in editor.backend("request")))
    return pending


async def test_an_item_is_an_insertion_at_the_cursor(editor):
    editor.open(URI, "\ufeffa = 1\r\nb\r\nc = 3")
    editor.edit(URI, " = ", (1, 1))
    at = {"line": 1, "character": 4}
    assert await editor.inline_completion("file:///C:/project/src/a b.py", (1, 99)) == [
        {"insertText": ANSWER, "range": {"start": at, "end": at}}
    ]
    request = editor.backend("request")[-1]
    assert (request["prefix"], request["suffix"]) == ("a = 1\nb = ", "\nc = 3")
    assert request["path"] == "src/a b.py"


async def test_only_a_client_that_asks_gets_a_range_over_closers(tmp_path, monkeypatch):
    async def offered(editor, **context):
        editor.open(URI, "é = f()")
        at = {"textDocument": {"uri": URI}, "position": {"line": 0, "character": 6}}
        [item] = await editor.request(INLINE, {**at, "context": {"triggerKind": 2, **context}})
        return item["insertText"], item["range"]["start"], item["range"]["end"]["character"]

    monkeypatch.setenv("SCRIPT_PIECES", '["a", ")", ".b", "\\n"]')
    at = {"line": 0, "character": 6}
    for asks, text, end in [(True, "a).b", 7), (False, "a", 6), ("yes", "a", 6)]:
        capabilities = {**CAPABILITIES, "experimental": {"replaceClosers": asks}}
        async with ScriptedEditor(tmp_path).serving(capabilities=capabilities) as other:
            await other.ready()
            assert await offered(other) == (text, at, end)
            popup = {"range": {"start": at, "end": at}, "text": "x"}
            assert await offered(other, selectedCompletionInfo=popup) == ("xa", at, 6)


async def test_ready_says_what_was_loaded(editor):
    ready = next(status for status in editor.statuses if status["state"] == "ready")
    assert ready["message"] == "auto on cpu (script kernels, int8 weights). A note."
    assert {"state": "loading", "message": "Downloading.", "fraction": 0.5} in editor.statuses


@pytest.mark.parametrize(("uri", "path"), [("untitled:One", ""), ("file:///home/me/b.py", "b.py")])
async def test_documents_outside_the_workspace(editor, uri, path):
    editor.open(uri, "x = '\ud83d' + ")
    assert await editor.suggestion(uri, (77, 77)) == ANSWER
    request = editor.backend("request")[-1]
    assert (request["path"], request["prefix"]) == (path, "x = '\ufffd' + ")


async def test_an_unopened_file_is_not_read_from_disk(editor, tmp_path):
    (tmp_path / "a.py").write_text("x = ")
    editor.edit((tmp_path / "a.py").as_uri(), "canary", (0, 0))
    assert await editor.inline_completion((tmp_path / "a.py").as_uri(), (0, 4)) == []
    assert "not opened" in editor.statuses[-1]["reason"]


async def test_a_document_past_the_limit_works_again_once_it_shrinks(editor):
    editor.open(URI, "x" * MAX_DOCUMENT_CHARACTERS + "\ny = ")
    assert await editor.inline_completion(URI, (1, 4)) == []
    assert "too large" in editor.statuses[-1]["message"]
    editor.edit(URI, "", (0, 0), (0, 10))
    assert await editor.suggestion(URI, (1, 4)) == ANSWER
    assert "reason" not in editor.statuses[-1]


async def test_invalid_params_are_answered(editor):
    editor.open(URI, "x = ")
    place = {"textDocument": {"uri": URI}, "position": {"line": 0, "character": 4}}
    for params in (place, {**place, "context": {"triggerKind": 0}}):
        assert (await editor.request(INLINE, params))[0]["insertText"] == ANSWER
    for params in (None, {}, {**place, "position": {"line": -1, "character": "canary"}}):
        assert await editor.request(INLINE, params) == []
    with pytest.raises(JsonRpcInvalidParams):
        await editor.request("textDocument/hover", {})


async def test_cancelling_stops_the_backend(editor):
    editor.open(URI, "cancel HANG")
    params = {"textDocument": {"uri": URI}, "position": {"line": 0, "character": 99}}
    pending = editor.protocol.send_request_async(INLINE, params, msg_id="mine")
    await until(lambda: any(seen["prefix"] == "cancel HANG" for seen in editor.backend("request")))
    editor.protocol.notify("$/cancelRequest", {"id": "mine"})
    with pytest.raises(JsonRpcRequestCancelled):
        await pending
    await until(lambda: "cancel HANG" in editor.backend("ended"))


async def test_a_newer_request_supersedes(editor):
    pending = await hang(editor, "newer = ; HANG")
    assert await editor.suggestion(URI, (0, 8)) == ANSWER
    assert await pending == []
    assert "newer = ; HANG" in editor.backend("ended")


async def test_an_edit_supersedes_even_right_behind_the_request(editor):
    editor.open(URI, "edit HANG")
    pending = editor.inline_completion(URI, (0, 99))
    editor.edit(URI, "!", (0, 99))
    assert await pending == []


@pytest.mark.parametrize(("text", "cause"), [("FAIL", "memory"), ("canary BUG", "KeyError")])
async def test_a_failure_is_an_empty_list_with_a_reason(editor, text, cause):
    editor.open(URI, text)
    assert await editor.inline_completion(URI, (0, 99)) == []
    assert cause in editor.statuses[-1]["reason"]


async def test_the_status_follows_a_worker_that_dies_and_returns(editor):
    editor.open(URI, "x = \nDIE")
    assert await editor.inline_completion(URI, (1, 3)) == []
    assert {"state": "error", "message": "The worker died."} in editor.statuses
    await editor.status("ready")
    assert await editor.suggestion(URI, (0, 4)) == ANSWER


async def test_a_client_with_ghost_text_gets_no_popup_item(editor):
    editor.open(URI, "x = ")
    params = {"textDocument": {"uri": URI}, "position": {"line": 0, "character": 4}}
    assert "completionProvider" not in editor.capabilities
    assert (await editor.request("textDocument/completion", params))["items"] == []
