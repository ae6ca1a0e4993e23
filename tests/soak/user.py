"""What a seeded user does. No step of it ends a process."""

import re
from collections import Counter

from soak.checks import KEY, require
from soak.documents import Document
from soak.editor import ALTERNATIVE, AUTOMATIC, INLINE, NEXT_EDIT, place
from soak.project import BRANCHES, FILES, HEADER_END, PYTHON

MOST_OPEN, MOST_CELLS = 6, 5
_LONGEST, _LONGEST_OF_LONG = 1400, 10_000  # characters; past these, the user deletes
_NAME = re.compile(r"\bamount\b")
_PHRASES = (
    "total = ledger.post_total(amount)",
    "value{} = round_cents(total, ",
    "books.round_cents(amount, {})",
    'print("größe 🙂 合計", item{})',
    "if amount > {}:\n    total += ",
    "entry{} = [amount, total]\nreturn ",
    "// 𠮷 é\u0301 \u2028 note {}",
    "post_entry(ledger, ",
)
_SETTINGS = {
    "deadline": (2000, 2000, 0, 5),
    "threshold": ("auto", 0, 0.3),
    "reorder": (True, True, False),
    "inComments": (True, False),
    "inStrings": (True, False),
    "secretFiles": ([], ["*.crt"]),
}
_PASSING = ({"automatic": False}, {"nextEdits": False}, {"offFiles": ["*.py"]}, {"snooze": 5})
_BAD = ({"deadline": -5}, {"threshold": "high"}, {"threads": "many"}, {"automatic": [1]})


class User:
    def __init__(self, editor, rng):
        self._editor, self._rng = editor, rng
        self.deeds = Counter()
        self._untitled = 0
        self.weights = {
            self.type_on: 600,
            self.move: 60,
            self.look_elsewhere: 40,
            self.edit_at_random: 40,
            self.ask_by_hand: 20,
            self.pick_from_popup: 15,
            self.rename: 10,
            self.audit: 10,
            self.save: 10,
            self.paste_key: 5,
            self.open_another: 8,
            self.change_cells: 5,
            self.change_setting: 4,
            self.try_setting: 2,
            self.set_bad_value: 2,
            self.snooze: 1,
            self.switch_branch: 1,
        }
        self._open("app.py")
        editor.notebook.cells = [editor.notebook.new_cell("python", PYTHON) for _ in range(2)]
        editor.open_notebook()

    def step(self, deed=None):
        deed = deed or self._rng.choices(list(self.weights), list(self.weights.values()))[0]
        deed()
        self.deeds[deed.__name__.replace("_", " ")] += 1
        self._trim()

    def tour(self):
        """Every file and deed once, so that even a short run has them all."""
        for path in FILES:
            self._open(path)
            self.step(self.ask_by_hand)
        self.show_the_rarest()
        for deed in self.weights:
            self.step(deed)

    def show_the_rarest(self):
        """Fresh code, in which a snippet, an alternative and a next edit are all but certain."""
        self._open_untitled()
        self._replace(end := self._document.ceiling, end, "\ntotal = ledger.post_total(amount) + ")
        for deed in (self.ask_by_hand, self.rename, self.type_on):
            self.step(deed)

    # Typing

    def burst(self):
        """Keys that each supersede the request before. The last request is left open."""
        editor, document, rng = self._editor, self._document, self._rng
        keys = "".join("\n" + it.format(rng.randrange(10**6)) for it in rng.sample(_PHRASES, 4))
        cancels, is_paced = rng.random() < 0.4, rng.random() < 0.1
        number = None
        for key in keys[: rng.randint(2, 80)]:
            if number and cancels:
                editor.cancel(number)
            if rng.random() < 0.05:
                self._replace(document.editable(document.cursor - 1), document.cursor, "")
            else:
                self._replace(document.cursor, document.cursor, key)
            number = editor.request(INLINE, place(document, document.cursor, AUTOMATIC))
            if is_paced and rng.random() < 0.3:  # so that keys meet work at every stage
                editor.client.linger(rng.random() * 0.004)
        editor.client.pump()

    def type_on(self):
        self.burst()
        self._editor.settle()
        params = place(self._document, self._document.cursor, AUTOMATIC)
        self._consider(self._editor.ask(INLINE, params))

    def ask_by_hand(self):
        document = self._document
        items, shown = self._editor.ask_by_hand(document, document.cursor), []
        while items and len(shown) < 2:
            shown.append(items[0]["insertText"])
            params = place(document, document.cursor, AUTOMATIC) | {"shown": shown}
            items = self._editor.ask(ALTERNATIVE, params)
        self._consider(items)

    def pick_from_popup(self):
        document = self._document
        self._replace(document.cursor, document.cursor, "\ntotal = amo")
        span = {"start": document.position(document.cursor - 3)}
        span["end"] = document.position(document.cursor)
        selected = {"range": span, "text": "amount"}
        params = place(document, document.cursor, AUTOMATIC, selectedCompletionInfo=selected)
        for item in self._editor.ask(INLINE, params):
            is_right = item["range"] == span and item["insertText"].startswith("amount")
            require(is_right, f"{item} does not extend the popup's {selected}.")
            self._apply(item["range"], item["insertText"])

    def rename(self):
        """Change a name at its first two places, and follow the next edits."""
        if self._rng.random() < 0.3:  # code that typing has not yet spoilt
            self._open_untitled()
        editor, document = self._editor, self._document
        for _ in range(2):
            if found := _NAME.search(document.text, document.floor):
                self._replace(found.end(), found.end(), "_due")
        for _ in range(3):
            edits = editor.ask(NEXT_EDIT, place(document, document.cursor))["edits"]
            if not edits:
                return
            require(edits[0]["textDocument"]["version"] == document.version, f"Stale: {edits}")
            if self._rng.random() < 0.2:
                editor.request("workspace/executeCommand", {"command": "foretype.dismissEdit"})
            else:
                self._apply(edits[0]["range"], edits[0]["text"])

    def edit_at_random(self):
        """One message with several changes, as from a formatter or several cursors."""
        document, rng, changes = self._document, self._rng, []
        for _ in range(rng.randint(1, 3)):
            start = self._anywhere()
            end = document.editable(start + rng.choice((0, 1, 5, 60)))
            changes.append(document.replace(start, end, rng.choice(("", "🙂", "\n", "()", PYTHON))))
        self._editor.changed(document, *changes)
        self._editor.request(NEXT_EDIT, place(document, document.cursor))

    def paste_key(self):
        document, start = self._document, self._document.cursor
        self._replace(start, start, f'\nledger.post_total("{KEY}")\n')
        end = document.cursor
        for offset in (end - 20, end):
            self._editor.ask_by_hand(document, offset)
        self._replace(start, end, "")

    def move(self):
        document = self._document
        document.cursor = self._anywhere()
        if self._rng.random() < 0.8:
            document.cursor = document.editable(document.text.index("\n", document.cursor))
        self._editor.notify("foretype/cursor", place(document, document.cursor))

    # Documents

    def look_elsewhere(self):
        editor = self._editor
        self._document = self._rng.choice(
            [*editor.documents, self._rng.choice(editor.notebook.cells)]
        )
        editor.request("foretype/focus", {"uri": self._document.uri})

    def open_another(self):
        if self._rng.random() < 0.8:
            self._open(self._rng.choice(list(FILES)))
        else:
            self._open_untitled()

    def save(self):
        if (document := self._document).path:
            self._editor.project.write(document.path, document.text)
            self._editor.notify("textDocument/didSave", {"textDocument": {"uri": document.uri}})

    def change_cells(self):
        editor, rng, cells = self._editor, self._rng, self._editor.notebook.cells
        start, count = rng.randrange(len(cells)), max(len(cells) >= MOST_CELLS, rng.randrange(2))
        editor.audit(cells[start])
        self._document = editor.notebook.new_cell(rng.choice(("python", "markdown")), PYTHON)
        editor.splice_cells(start, count, [self._document])
        if rng.random() < 0.2:
            editor.audit(cells[-1])
            editor.close_notebook()
            editor.open_notebook()

    def switch_branch(self):
        editor, project = self._editor, self._editor.project
        self.audit_all()
        self.burst()
        project.switch(self._rng.choice([it for it in BRANCHES if it != project.branch]))
        for document in editor.documents:
            if document.path:
                document.load(project.read(document.path))
                editor.changed(document, {"text": document.text})

    def audit(self):
        self._editor.audit(self._document)

    def audit_all(self):
        for document in [*self._editor.documents, *self._editor.notebook.cells]:
            self._editor.audit(document)

    # Settings

    def change_setting(self):
        name = self._rng.choice(list(_SETTINGS))
        self._editor.settings[name] = self._rng.choice(_SETTINGS[name])
        self.burst()
        self._editor.configure()
        self._editor.settings_file.write_text(f"deadline = {self._rng.randint(1000, 3000)}\n")

    def try_setting(self):
        self._editor.configure(**self._rng.choice(_PASSING))
        self.type_on()
        self._editor.configure()

    def set_bad_value(self):
        editor = self._editor
        editor.configure(**self._rng.choice(_BAD))
        self.type_on()
        editor.client.until(lambda: editor.status["state"] == "error", "word of a bad value")
        editor.configure()
        editor.client.until(lambda: editor.status["state"] == "ready", "the error to pass")

    def snooze(self):
        for minutes in (15, 0):
            params = {"command": "foretype.snooze", "arguments": [minutes]}
            self._editor.request("workspace/executeCommand", params)
            self.type_on()

    # Parts of deeds

    def _open(self, path):
        project = self._editor.project
        self._document = next((it for it in self._editor.documents if it.path == path), None)
        if not self._document:
            uri = (project.root / path).as_uri()
            self._show(Document(uri, FILES[path][0], project.read(path), path))

    def _open_untitled(self):
        """Its name never comes again, so whatever is kept by name shows as growth."""
        self._untitled += 1
        text = f"# {HEADER_END}\n{PYTHON}"
        self._show(Document(f"untitled:Untitled-{self._untitled}", "python", text))

    def _show(self, document):
        editor = self._editor
        if len(editor.documents) >= MOST_OPEN:
            editor.audit(editor.documents[0])
            editor.close(editor.documents[0])
        editor.open(document)
        self._document = document

    def _consider(self, items):
        document = self._document
        for item in items:
            require(not document.is_secret, f"{document.path} got a suggestion.")
            at = document.position(document.cursor)
            require(item["range"]["start"] == at, f"{item} is not at the cursor, {at}.")
            if self._rng.random() < 0.6:
                self._apply(item["range"], item["insertText"])

    def _apply(self, span, text):
        document = self._document
        start, end = document.offset(span["start"]), document.offset(span["end"])
        if document.floor <= start <= end <= document.ceiling:
            self._replace(start, end, text)

    def _replace(self, start, end, text):
        self._editor.changed(self._document, self._document.replace(start, end, text))

    def _anywhere(self):
        document = self._document
        return document.editable(self._rng.randint(document.floor, document.ceiling))

    def _trim(self):
        document = self._document
        while len(document.text) > (_LONGEST_OF_LONG if document.path == "long.py" else _LONGEST):
            start = document.editable(document.text.index("\n", self._anywhere()))
            end = document.text.find("\n", start + 400)
            self._replace(start, document.editable(end % len(document.text)), "")
