"""How an editor finds a worker, stays with it and leaves it."""

import asyncio

import pytest

from foretype_inference.api import ForetypeError, State
from foretype_inference.backends.messages import NO_CALL, Message, Presence, decode, encode
from foretype_inference.backends.mqtt import backend, conversation, topics
from foretype_inference.backends.mqtt.broker import Broker
from foretype_instruments.bench.team.mosquitto import free_port
from foretype_instruments.bench.team.workers import until_ready
from support.lsp_client import until
from support.team import ODD_USERS, heard, held, say, stop, words


async def loads(team):
    """The editors of each worker, as a newcomer would hear them."""
    messages = await heard(await team.plain_client("ann", topics.workers("+")))
    return sorted(decode(it.payload).body.editors for it in messages if it.retain)


async def until_loads(team, expected):
    async with asyncio.timeout(60):
        while await loads(team) != expected:
            await asyncio.sleep(0.05)


async def test_editors_spread_by_load_and_each_stays_with_its_worker(team):
    workers, editors = [await team.worker(), await team.worker()], []
    for expected in ([0, 1], [1, 1], [1, 2], [2, 2]):
        editors.append(await team.ready_editor())
        await until_loads(team, expected)
    for _ in range(3):
        for number, editor in enumerate(editors):
            assert await say(editor, str(number)) == f"ann wrote {number} "
    first, second = ({request.prefix for request in worker.asked} for worker in workers)
    assert len(first) == len(second) == 2
    assert not first & second


async def test_an_idle_editor_leaves_a_crowd_for_a_new_worker(team, monkeypatch):
    monkeypatch.setattr(backend, "IDLE_SECONDS", 0.3)
    await team.worker()
    editors = [await team.ready_editor(user) for user in ("ann", "bo")]
    await team.worker()
    await until_loads(team, [1, 1])
    assert [await say(editor, "x") for editor in editors] == ["ann wrote x ", "bo wrote x "]


async def test_a_named_model_is_used_under_either_of_its_names_or_not_at_all(team):
    small, other = await team.worker("smollm2-135m"), await team.worker("owner/other")
    for name in ("HuggingFaceTB/SmolLM2-135M", "smollm2-135m") * 2:
        await say(team.editor(model=name))
    assert (len(small.asked), len(other.asked)) == (4, 0)
    with pytest.raises(ForetypeError, match=r"model third; .* are owner/other, smollm2-135m\."):
        await team.editor(model="third").ready()


async def test_closing_a_stream_cancels_the_work(team):
    worker, editor = await team.worker(), team.editor()
    stream = await held(editor)  # so pieces come before the answer has ended
    assert worker.running == 1
    await stream.aclose()
    await until(lambda: not worker.running)


@pytest.mark.parametrize("cleanly", [True, False])
async def test_a_vanished_editor_is_forgotten_with_its_work(team, cleanly):
    relay = await team.relay()
    worker, editor = await team.worker(), team.editor(url=relay.url)
    stream = await held(editor)
    if not cleanly:
        relay.connections[0].abort()
        await until(lambda: not worker.running)
    await editor.close()
    await until(lambda: not worker.running)
    await until_loads(team, [0])
    with pytest.raises(ForetypeError):
        await words(stream)


@pytest.mark.parametrize("cleanly", [True, False])
async def test_another_worker_finishes_the_answer_of_one_that_goes(team, cleanly):
    relay = await team.relay()
    first, editor = await team.worker(url=relay.url), team.editor()
    stream = await held(editor)
    second = await team.worker()
    second.released.set()
    if not cleanly:
        relay.connections[0].abort()
    await stop(first.task)
    assert await words(stream) == "HOLD and more "
    assert await loads(team) in ([0], [1])
    assert "error" not in [state.state for state in editor.states]


async def test_a_worker_that_is_announced_but_silent_is_passed_over(team, monkeypatch):
    monkeypatch.setattr(conversation, "ANSWER_SECONDS", 0.5)
    presence = Presence("ghost", "echo", State("ready", "Ready"), 0)
    ghost = await team.plain_client("worker")
    await ghost.publish(topics.workers("ghost"), encode(Message(NO_CALL, presence)), retain=True)
    await heard(ghost)
    with pytest.raises(ForetypeError, match="worker does not answer"):
        await (editor := team.editor()).ready()
    await team.worker()
    await until_ready(editor)


async def test_a_worker_that_falls_silent_in_an_answer_is_left(team):
    relay = await team.relay()
    await team.worker(url=relay.url)
    stream = await held(team.editor())
    (await team.worker()).released.set()
    relay.connections[0].pause_reading()
    assert await words(stream) == "HOLD and more "


async def test_a_slow_answer_is_not_taken_for_silence(team, monkeypatch):
    monkeypatch.setattr(conversation, "QUIET_SECONDS", 0.05)
    worker = await team.worker()
    stream = await held(team.editor())
    await asyncio.sleep(0.3)
    worker.released.set()
    assert await words(stream) == "HOLD and more "
    assert len(worker.asked) == 1


async def test_both_sides_return_after_the_broker_restarts(team):
    worker, editor = await team.worker(), team.editor()
    stream = await held(editor)
    team.broker.kill()
    with pytest.raises(ForetypeError, match=f"broker at localhost:{team.broker.port}"):
        await words(stream)
    await until(lambda: not worker.running and "Cannot reach" in editor.states[-1].message)
    await team.broker.start()
    await until(lambda: editor.states[-1].state == "ready")  # with nobody asking
    assert await say(editor) == "ann wrote my code "


async def test_the_status_follows_the_workers(team):
    editor = team.editor()
    with pytest.raises(ForetypeError, match=r"No worker .* is running"):
        await editor.ready()
    worker = await team.worker()
    await until(lambda: editor.states[-1].state == "ready")
    await stop(worker.task)
    await until(lambda: editor.states[-1].message.startswith("No worker"))


async def test_a_worker_of_another_version_is_named(team):
    other = await team.plain_client("worker")
    await other.publish(topics.workers("new"), b'{"version":99}', retain=True)
    await heard(other)
    with pytest.raises(ForetypeError, match="upgrade Foretype on the editor's machine"):
        await team.editor().ready()


async def test_attempts_on_a_failing_broker_grow_rarer(team):
    attempts = []

    def refuse(reader, writer):
        attempts.append(asyncio.get_running_loop().time())
        writer.write(bytes([0x20, 3, 0, 137, 0]))  # CONNACK: server busy
        team.callback(writer.close)

    server = await asyncio.start_server(refuse, "127.0.0.1", port := free_port())
    team.callback(server.close)
    with pytest.raises(ForetypeError, match=r"refused the connection \(Server busy\)"):
        await team.editor(url=f"mqtt://127.0.0.1:{port}").ready()
    await until(lambda: len(attempts) == 5)
    assert attempts[4] - attempts[3] >= 0.4


@pytest.mark.parametrize("user", ["a/b", "+", "#", "a\0", "\ud800"])
async def test_a_user_name_cannot_shape_a_topic(team, user):
    with pytest.raises(ForetypeError, match="no /, "):
        await team.editor(user).ready()


async def test_any_other_name_is_only_text(team):
    await team.worker()
    for user in ODD_USERS:
        assert await say(team.editor(user), "x") == f"{user} wrote x "


@pytest.mark.parametrize(
    "url",
    [
        *("mqtt://", "http://h", "h:1883", "mqtt://h:0", "mqtt://h:x", "mqtt://h:70000"),
        *("mqtt://u:hunter2@h", "mqtt://h/hunter2", "mqtt://h?hunter2", "mqtt://[", "mqtt://a..b"),
    ],
)
def test_a_bad_url_is_refused_without_being_quoted(url):
    with pytest.raises(ForetypeError, match="URL must be") as raised:
        Broker.at(url)
    assert "hunter2" not in str(raised.value)


def test_each_scheme_has_its_usual_port():
    assert Broker.at("mqtt://h/") == Broker("h", 1883, tls=False)
    assert Broker.at("mqtts://[::1]") == Broker("::1", 8883, tls=True)
