"""A short campaign on each target. Runs and seeds are fixed, and no limit goes by the clock."""

import pytest

from fuzz.campaign import TARGETS, campaign

pytest.importorskip("atheris", reason="atheris has no wheel for this system")

RUNS = {"messages": 3000, "packed_weights": 400, "gguf_header": 600, "fitter": 900, "framing": 1500}


def short_campaign(name, folder, runs, **options):
    # The hints that libFuzzer takes from comparisons differ from run to run.
    flags = f"-runs={runs}", "-seed=1", "-timeout=0", "-use_cmp=0", "-use_memmem=0"
    return campaign(name, folder, *flags, timeout=900, **options)


@pytest.mark.parametrize("name", TARGETS)
def test_no_fault_is_found_and_new_edges_are(name, tmp_path):
    result = short_campaign(name, tmp_path, RUNS[name])
    assert not result.faults, "\n".join(result.faults)
    assert result.runs >= RUNS[name]
    assert result.edges > result.first_edges > 20


def test_guidance_finds_a_fault_that_chance_does_not(tmp_path):
    (fault,) = short_campaign("planted", tmp_path / "guided", 100_000).faults
    assert "LookupError: planted" in fault
    blind = short_campaign("planted", tmp_path / "blind", 100_000, is_guided=False)
    assert (blind.runs, blind.edges, blind.faults) == (100_000, blind.first_edges, [])
