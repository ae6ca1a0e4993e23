"""Past a limit, a worker refuses at once and carries on."""

import asyncio
from dataclasses import replace

import pytest

from foretype_inference.api import ForetypeError, Request, Snippet
from foretype_inference.backends.messages import Failed, Message, decode, encode
from foretype_inference.backends.mqtt import topics
from foretype_inference.worker.limits import MOST_OUTPUT_TOKENS, MOST_SNIPPETS
from support.lsp_client import until
from support.team import HELD, heard, held, say, words

REQUEST = Request("a.py", "secret", "")


async def sender(team, user="ann"):
    """A function that sends bytes to the one worker, and the client that gets its replies."""
    client = await team.plain_client(user, topics.workers("+"), topics.replies(user, "+", "+"))
    worker = topics.parts((await heard(client))[0].topic.value)[1]
    await client.unsubscribe(topics.workers("+"))
    await heard(client)

    async def send(payload, editor="plain"):
        await client.publish(topics.requests(user, editor, worker), payload)

    return send, client


@pytest.mark.parametrize(
    ("payload", "call", "cause"),
    [
        (b"secret", 0, "not in Foretype's format"),
        (b'{"version": 2, "id": 5, "type": "Request", "body": "secret"}', 5, "not in Foretype's"),
        (b'{"version":1,"id":6}', 6, "on the editor's machine"),
        (encode(Message(4, REQUEST)).replace(b"heal", b"new"), 4, "on the worker's machine"),
        (encode(Message(7, Failed("secret"))), 7, "may not send Failed"),
        (encode(Message(8, replace(REQUEST, suffix="x" * 2**20))), 8, "limit of 1 MiB"),
        (encode(Message(9, replace(REQUEST, max_tokens=-1))), 9, "max_tokens"),
    ],
    ids=["text", "shape", "version", "field", "kind", "size", "value"],
)
async def test_a_bad_message_is_refused(team, payload, call, cause):
    worker = await team.worker()
    send, client = await sender(team)
    await send(payload)
    reply = decode((await asyncio.wait_for(anext(client.messages), 60)).payload)
    assert reply.id == call
    assert cause in reply.body.message
    assert "secret" not in reply.body.message
    assert not worker.asked
    assert await say(team.editor()) == "ann wrote my code "


async def test_an_editor_does_not_send_what_is_too_long(team):
    await team.worker()
    with pytest.raises(ForetypeError, match="limit of 1 MiB"):
        await say(editor := team.editor(), "x" * 2**22)
    assert await say(editor) == "ann wrote my code "


async def test_one_user_cannot_fill_the_queue_but_many_can(team):
    worker = await team.worker(queue=4)
    streams = [await held(team.editor("ann"))]
    with pytest.raises(ForetypeError, match="queue has room for only 1 of"):
        await say(team.editor("ann"))
    streams += [await held(team.editor(user)) for user in ("bo", "cy", "di")]
    with pytest.raises(ForetypeError, match="queue of 4 requests is full"):
        await say(late := team.editor("ed"))
    worker.released.set()
    assert [await words(stream) for stream in streams] == ["HOLD and more "] * 4
    assert await say(late) == "ed wrote my code "


async def test_a_cancelled_request_makes_room_for_the_next_key(team):
    await team.worker(queue=1)
    editor = team.editor()
    for _ in range(5):
        await (await held(editor)).aclose()
    assert await say(editor) == "ann wrote my code "


async def test_the_rate_is_for_each_user_and_never_refuses_a_cancellation(team):
    worker = await team.worker(rate=1)
    ann = team.editor("ann")
    stream = await held(ann)
    with pytest.raises(ForetypeError, match="rate limit is 1 "):
        for _ in range(100):
            await say(ann)
    await stream.aclose()
    await until(lambda: not worker.running)
    assert await say(team.editor("bo")) == "bo wrote my code "


async def test_made_up_editors_and_users_are_forgotten(team):
    worker = await team.worker(editors=3, users=2)
    for number, user in enumerate(("ann", "bo", "cy")):
        send, _ = await sender(team, user)
        for editor in range(10):
            await send(encode(Message(1, HELD)), str(editor))
        await until(lambda done=number: len(worker.asked) >= 3 * (done + 1))
    assert await say(team.editor("cy")) == "cy wrote my code "
    await until(lambda: worker.running == 3 + 2)  # of bo, and of cy beside the real editor


async def test_the_model_is_spared_what_no_prompt_has_room_for(team):
    worker = await team.worker()
    usual = (Snippet("b.py", "import os\n"),) * 20
    flood = (Snippet("b.py", "x" * 200_000), *usual * 200)
    editor = team.editor()
    await words(editor.generate(request := replace(REQUEST, snippets=usual)))
    greedy = replace(REQUEST, snippets=flood, max_tokens=10**9, avoid=("x" * 300,) * 1000)
    await words(editor.generate(greedy))
    assert worker.asked[0] == request
    assert worker.asked[1].max_tokens == MOST_OUTPUT_TOKENS
    assert worker.asked[1].snippets == flood[1:MOST_SNIPPETS]
    assert 0 < len("".join(worker.asked[1].avoid)) < 10_000
