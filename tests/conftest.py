import os
from pathlib import Path

import pytest

from foretype_inference.api import ForetypeError
from support.workers import watched_folder

# `--quick` leaves out the tests that need an outside program, a download or a data set.
OUTSIDE_PATHS = (
    "tests/editors/",
    "tests/inference/gguf/test_weights.py",
    "tests/inference/kernels/test_arm.py",
    "tests/inference/kernels/test_cross_compiling.py",
    "tests/inference/kernels/test_sanitizers.py",
    "tests/inference/servers/",
    "tests/inference/team/",
    "tests/lsp/completion/test_true_text.py",
    "tests/lsp/installation/",
    "tests/test_dependencies.py",
    "tests/test_install.py",
    "tests/test_make.py",
)
# And those that run a benchmark, train a model or sit out a deadline.
SLOW_PATHS = (
    "tests/fuzz/",
    "tests/soak/",
    "tests/inference/backends/test_staying_up.py",
    "tests/inference/gpu/",
    "tests/lsp/context/test_bench.py",
    "tests/lsp/evaluation/test_typing_replay.py",
    "tests/lsp/privacy/test_no_leak.py",
    "tests/lsp/test_bench",
    "tests/lsp/test_infill.py",
    "tests/lsp/test_two_editors.py",
    "tests/lsp/test_typing.py",
)
# These files take minutes, so they start first, and short ones fill the end of the run.
LONGEST_PATHS = (
    "tests/editors/test_vscode",
    "tests/inference/gpu/",
    "tests/soak/",
    "tests/test_install.py",
)
OUTSIDE_FIXTURES = {"gpt2", "granite", "smollm2", "test_data"}


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="only tests that need nothing outside")


def pytest_collection_modifyitems(config, items):
    items.sort(key=lambda item: not item.nodeid.startswith(LONGEST_PATHS))
    if config.getoption("--quick"):
        items[:] = [
            item
            for item in items
            if not item.nodeid.startswith(OUTSIDE_PATHS + SLOW_PATHS)
            and OUTSIDE_FIXTURES.isdisjoint(item.fixturenames)
        ]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if not item.get_closest_marker("gpu"):
        fail_a_skip_in_ci(report)
    return report


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    report = yield
    fail_a_skip_in_ci(report)
    return report


def fail_a_skip_in_ci(report):
    """CI has every outside program and data set, so a skip there is a check that went missing."""
    if os.environ.get("CI") == "true" and report.skipped and not hasattr(report, "wasxfail"):
        report.outcome = "failed"
        report.longrepr = f"CI allows no skip. {report.longrepr[2]}"


@pytest.fixture(scope="session", autouse=True)
def own_settings_and_cache(tmp_path_factory):
    """Keep the user's settings, cache and workers out of the tests. Downloads stay shared."""
    home = tmp_path_factory.mktemp("user")
    (home / "config.toml").touch()
    with pytest.MonkeyPatch.context() as patch, watched_folder() as sockets:
        patch.setenv("XDG_RUNTIME_DIR", str(sockets))
        patch.setenv("FORETYPE_CONFIG", str(home / "config.toml"))
        patch.setenv("XDG_STATE_HOME", str(home / "state"))
        patch.setenv("FORETYPE_CACHE", str(home / "cache"))
        yield


@pytest.fixture
def runtime(monkeypatch):
    """A runtime folder for one test, which must leave no worker in it."""
    with watched_folder() as folder:
        monkeypatch.setenv("XDG_RUNTIME_DIR", str(folder))
        yield folder


@pytest.fixture(scope="session")
def test_data():
    folder = os.environ.get("FORETYPE_TEST_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("FORETYPE_TEST_DATA does not name a folder of test data")
    return Path(folder)


@pytest.fixture(scope="session")
def smollm2():
    """The folder of the real SmolLM2-135M."""
    return real_model("smollm2-135m")


@pytest.fixture(scope="session")
def granite():
    """The folder of the real Granite 4.0 350M."""
    return real_model("granite-350m")


@pytest.fixture(scope="session")
def gpt2():
    return real_model("openai-community/gpt2")


def real_model(name):
    from foretype_inference.model.hub import locate

    try:
        return locate(name, False, lambda state: None, lambda config: None).path
    except ForetypeError as error:
        pytest.skip(str(error))
