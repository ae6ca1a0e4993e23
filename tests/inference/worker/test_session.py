import asyncio

import pytest

from foretype_inference.api import ModelOptions, Request, Started
from foretype_inference.backends.messages import Cancel, Message, MessageError
from foretype_inference.worker.session import WorkerSession
from support.scripted_worker import ScriptedBackend

ENDLESS = Message(1, Request("", "wait", ""))


async def test_sessions_share_a_backend_but_not_their_calls():
    backend, replies = ScriptedBackend(ModelOptions(), print), asyncio.Queue()
    first, second = (
        WorkerSession(backend, replies.put_nowait),
        WorkerSession(backend, replies.put_nowait),
    )
    first.receive(ENDLESS)
    second.receive(ENDLESS)
    assert [(await replies.get()).body for _ in range(2)] == [Started(1, 0), Started(2, 0)]
    await first.close()
    first.receive(Message(1, Cancel()))
    assert backend.running == 1
    await second.close()
    assert (backend.running, replies.qsize()) == (0, 0)


@pytest.mark.parametrize("message", [ENDLESS, Message(2, ModelOptions("another/model"))])
async def test_a_client_may_neither_reuse_an_open_call_nor_choose_the_model(message):
    session = WorkerSession(ScriptedBackend(ModelOptions(), print), print)
    session.receive(ENDLESS)
    with pytest.raises(MessageError):
        session.receive(message)
    await session.close()
