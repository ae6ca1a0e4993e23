"""VS Code, as code-server in Chromium, driven as a user drives it."""

import contextlib
import json
import os
import re
import shlex
import subprocess
import sys
import time
from pathlib import Path

import psutil
from filelock import FileLock
from playwright.sync_api import expect, sync_playwright

from support.newcomer import program, write_script

PATIENCE_SECONDS = 60
SCRIPTED = "support.vscode_server"
START_SECONDS = 180  # for a browser, an editor and a server at once
STATUS_ITEM = '[id="foretype.foretype.status"]'
# Polling from outside the page would miss a state that passes quickly.
RECORD_STATUSES = f"""
    window.statuses = [];
    new MutationObserver(() => {{
        const label = document.querySelector('{STATUS_ITEM}')?.ariaLabel;
        if (label && label !== statuses.at(-1)) statuses.push(label);
    }}).observe(document, {{subtree: true, childList: true, attributeFilter: ['aria-label']}});
"""
GHOST_TEXT = """() => {
    const text = nodes => [...nodes].map(node => node.textContent);
    const editor = document.querySelector('.monaco-editor.focused') ?? document;
    const first = editor.querySelectorAll(
        '.view-lines .ghost-text-decoration, .view-lines .ghost-text-decoration-preview');
    const later = editor.querySelectorAll('.suggest-preview-text .view-line');
    return [text(first).join(''), ...text(later)].join('\\n').replaceAll('\\u00a0', ' ');
}"""
USER_SETTINGS = {
    "breadcrumbs.enabled": False,
    "chat.disableAIFeatures": True,
    "editor.cursorBlinking": "solid",
    "editor.minimap.enabled": False,
    "editor.occurrencesHighlight": "off",
    "extensions.ignoreRecommendations": True,
    "files.autoSave": "off",
    "git.enabled": False,
    "security.workspace.trust.startupPrompt": "never",
    "telemetry.telemetryLevel": "off",
    "workbench.colorTheme": "Default Dark Modern",
    "workbench.reduceMotion": "on",
    "workbench.secondarySideBar.defaultVisibility": "hidden",
    "workbench.startupEditor": "none",
}


def until(read, wanted=bool):
    """Poll until what is read is wanted, and return it."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not wanted(value := read()):
        assert time.monotonic() < deadline, f"Gave up waiting; the last value was {value!r}"
        time.sleep(0.05)
    return value


def write_json(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value))


def notebook(*cells):
    empty = {"cell_type": "code", "execution_count": None, "metadata": {}, "outputs": []}
    metadata = {"language_info": {"name": "python"}}
    cells = [{**empty, "source": [source]} for source in cells]
    return json.dumps({"cells": cells, "metadata": metadata, "nbformat": 4, "nbformat_minor": 2})


class CodeServer:
    """An installation whose settings and extensions are all in one folder."""

    def __init__(self, folder, *, trusts=True):
        real = Path(program("code-server"))
        self.folder = folder
        self.trusts = trusts
        self.data = folder / "data"
        command = [real, "--user-data-dir", self.data, "--extensions-dir", folder / "extensions"]
        command += ["--config", folder / "config.yaml"]
        # conda-forge's launcher runs whichever `node` is first on PATH, and needs its own.
        path = shlex.quote(f"{real.parent}{os.pathsep}{os.environ['PATH']}")
        line = f'PATH={path} exec {shlex.join(map(str, command))} "$@"'
        self.launcher = write_script(folder / "code-server", line)
        self.env = {
            **os.environ,
            "EXTENSIONS_GALLERY": "{}",
            "XDG_CONFIG_HOME": str(folder / "config"),
            "XDG_DATA_HOME": str(folder / "share"),
        }
        write_json(self.data / "User/settings.json", USER_SETTINGS)

    def set_up_foretype(self):
        setup = [sys.executable, "-m", "foretype_lsp", "setup", "vscode"]
        # The run's processes share one build of the extension.
        run_id = os.environ.get("PYTEST_XDIST_TESTRUNUID", "")
        cache = self.folder.parents[1 if run_id else 0] / f"built{run_id}"
        with FileLock(f"{cache}.lock"):
            env = self.env | {"FORETYPE_CACHE": str(cache)}
            subprocess.run([*setup, "--command", self.launcher], env=env, check=True, timeout=600)

    def configure(self, others=(), **settings):
        """Replace the settings of the remote machine, which is what code-server is to a window."""
        values = {f"foretype.{key}": value for key, value in settings.items()}
        write_json(self.data / "Machine/settings.json", values | dict(others))

    def settle(self, window, others=(), **settings):
        """Configure, and return once the window has the settings. Only the status can tell."""
        self.configure({**dict(others), "editor.inlineSuggest.enabled": False}, **settings)
        window.wait_for_status("off", "editor.inlineSuggest.enabled")
        self.configure(others, **settings)
        window.wait_for_status("ready")

    def log(self):
        return "".join(file.read_text() for file in self.data.glob("logs/**/Foretype.log"))

    def servers(self):
        """The language servers that this editor is running."""
        found = []
        for child in self.process.children(recursive=True):
            with contextlib.suppress(psutil.NoSuchProcess):
                if child.cmdline()[-2:] in (["foretype_lsp", "serve"], [SCRIPTED, "serve"]):
                    found.append(child)
        return found

    @contextlib.contextmanager
    def serving(self):
        flags = ["--bind-addr", "127.0.0.1:0", "--auth", "none"]
        for feature in ("telemetry", "update-check", "proxy", *["workspace-trust"] * self.trusts):
            flags.append(f"--disable-{feature}")
        output = self.folder / "output.txt"
        with output.open("w") as file:
            self.process = psutil.Popen([self.launcher, *flags], env=self.env, stdout=file)
        try:
            yield until(lambda: re.search(r"http://127\.0\.0\.1:\d+", output.read_text()))[0]
        finally:
            for process in [*self.process.children(recursive=True), self.process]:
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.kill()
            self.process.wait()

    @contextlib.contextmanager
    def window(self, workspace):
        offline = ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
        chromium = program("chromium")
        with self.serving() as address, sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=chromium, args=offline)
            page = browser.new_page(viewport={"width": 960, "height": 600}, device_scale_factor=2)
            page.set_default_timeout(PATIENCE_SECONDS * 1000)
            expect.set_options(timeout=PATIENCE_SECONDS * 1000)
            page.add_init_script(RECORD_STATUSES)
            kind = "folder" if workspace.is_dir() else "workspace"
            page.goto(f"{address}/?{kind}={workspace}")
            window = Window(page, workspace if workspace.is_dir() else workspace.parent)
            is_ready = re.compile("Foretype, ready")
            expect(window.status_item).to_have_attribute(
                "aria-label", is_ready, timeout=START_SECONDS * 1000
            )
            yield window


class Window:
    def __init__(self, page, workspace):
        self.page = page
        self.workspace = workspace
        self.press = page.keyboard.press
        self.type = page.keyboard.type
        self.status_item = page.locator(STATUS_ITEM)
        self.notifications = page.locator(".notification-toast")
        self.editor = page.locator(".monaco-editor.focused")
        self.popup = page.locator(".suggest-widget.visible")

    def wait_for_status(self, state, message=""):
        label = re.compile(f"Foretype, {state}: .*{re.escape(message)}")
        expect(self.status_item).to_have_attribute("aria-label", label)

    def statuses(self):
        """Each label that the status-bar item has had."""
        return self.page.evaluate("statuses")

    def pick(self, label):
        # By the whole label: the part of a longer one that matches has an element of its own.
        whole = re.compile(f"^{re.escape(label)}$")
        self.page.locator(".quick-input-list .label-name", has_text=whole).first.click()

    def command(self, title):
        self.press("F1")
        self.page.locator(".quick-input-box input").fill(f">{title}")
        self.pick(title)

    def show(self, name):
        self.page.get_by_role("treeitem", name=name, exact=True).dblclick()
        expect(self.page.locator(".tab.active")).to_contain_text(name)

    def open(self, name):
        """Open a file of the workspace, with the cursor at its end."""
        self.show(name)
        expect(self.editor).to_have_attribute("data-uri", re.compile(f"/{re.escape(name)}$"))
        self.go_to_end()

    def go_to_end(self):
        # A new editor asks for no suggestions until the page has been idle, or five seconds pass.
        self.page.evaluate("new Promise(done => requestIdleCallback(done, {timeout: 5000}))")
        self.press("Control+End")

    def ghost_text(self):
        return self.page.evaluate(GHOST_TEXT)

    def wait_for_ghost_text(self, start):
        def read():  # the status says why, if nothing is shown
            return self.ghost_text(), self.status_item.get_attribute("aria-label")

        return until(read, lambda seen: seen[0].startswith(start))[0]

    def wait_for_no_ghost_text(self):
        until(self.ghost_text, lambda text: not text)

    def wait_for_popup(self, selected):
        expect(self.popup.locator(".monaco-list-row.focused")).to_contain_text(selected)

    def offered(self):
        """The texts that the editor draws beside the code."""
        return self.page.evaluate(
            """() => [...document.querySelectorAll('.monaco-editor.focused .view-lines span')]
                .map(span => getComputedStyle(span, '::after').content)
                .filter(text => text.length > 2 && text[0] == '"')
                .map(text => text.slice(1, -1)).sort()"""
        )

    def wait_for_text(self, text):
        """Wait until the editor holds this text, and not as ghost text."""
        expect(self.editor).to_contain_text(text)
        until(self.ghost_text, lambda ghost: text not in ghost)

    def save(self, name):
        file = self.workspace / name
        before = file.read_bytes()
        self.press("Control+s")
        until(file.read_bytes, lambda saved: saved not in (before, b""))
        expect(self.page.locator(".tab.dirty")).to_have_count(0)
        return file.read_bytes().decode()

    def close_editors(self):
        self.press("Escape")
        tabs = self.page.locator(".tabs-container .tab")
        for left in reversed(range(tabs.count())):
            self.command("View: Revert and Close Editor")
            expect(tabs).to_have_count(left)
