"""The short form of the fault run, and the benchmark that holds the long one."""

import json

import pytest

from foretype_inference.api import Finished, Request
from foretype_instruments.bench.team import run
from foretype_instruments.bench.team.faults import ending_of, fault_run
from foretype_instruments.bench.team.workers import Echo
from foretype_lsp.cli.main import main
from support.checkpoints import tiny_checkpoint


async def test_each_request_ends_once_with_its_own_reply():
    tally = await fault_run(requests=150, seed=0)
    assert set(tally.faults) == {"worker", "broker", "connection"}
    assert set(tally.endings) <= {"answered", "cancelled", "failed"}
    assert tally.endings.total() == 150
    assert tally.endings["answered"] > 75


@pytest.mark.parametrize(
    ("user", "change", "ending"),
    [
        ("ann", lambda events: events, "answered"),
        ("bo", lambda events: events, "wrong reply"),
        ("ann", lambda events: events[:1] + events[2:], "wrong reply"),
        ("ann", lambda events: events[:-1], "unended"),
        ("ann", lambda events: [*events, Finished("end")], "ended twice"),
    ],
)
async def test_the_run_notices_each_kind_of_fault(user, change, ending):
    class Faulty(Echo):
        async def generate(self, request):
            for event in change([event async for event in super().generate(request)]):
                yield event

    assert await ending_of(Faulty(user), "ann", Request("", "x", ""), cancel=False) == ending


def test_the_benchmark_gives_every_figure(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(run, "KILLS", 1)
    model = "--model", str(tiny_checkpoint(tmp_path)), "--threads", "1", "--token-budget", "64"
    assert main(["bench", "team", "--json", "--requests", "20", "--seconds", "1", *model]) == 0
    rows = {
        it["key"]: it["values"]["foretype"] for it in json.loads(capsys.readouterr().out)["rows"]
    }
    assert min(rows["added_p95"], rows["failover"], rows["memory_end"]) > 0
    assert rows["typist_ratio"] >= 1
    assert rows["answered"] + rows["cancelled"] + rows["failed"] == 20
