"""The client's own text, which shares no code with the server's."""

from soak.project import HEADER_END, SECRET_PATHS


class Document:
    """Offsets count the characters of `text`, which has its line ends and BOM as on disk."""

    def __init__(self, uri, language, text, path=None, notebook=None):
        self.uri, self.language, self.path, self.notebook = uri, language, path, notebook
        self.is_secret = path in SECRET_PATHS
        self.version = 0
        self.load(text)

    def load(self, text):
        self.text = text
        self.line_end = "\r\n" if "\r\n" in text else "\n"
        self.floor = text.index("\n", text.index(HEADER_END)) + 1
        self.cursor = self.ceiling

    @property
    def ceiling(self):
        """The last line break stays, so that the text's end is never inside a secret."""
        return len(self.text) - len(self.line_end)

    def editable(self, offset):
        """The nearest place where an edit may start or end."""
        offset = min(max(offset, self.floor), self.ceiling)
        return offset - (self.text[offset - 1] == "\r")

    def position(self, offset):
        before = self.text[self.text.rfind("\n", 0, offset) + 1 : offset]
        units = len(before.encode("utf-16-le")) // 2
        return {"line": self.text.count("\n", 0, offset), "character": units}

    def offset(self, position):
        *above, line = self.text.split("\n")[: position["line"] + 1]
        before = line.encode("utf-16-le")[: 2 * position["character"]].decode("utf-16-le")
        return sum(map(len, above)) + len(above) + len(before)

    def replace(self, start, end, text):
        """Make a change, and return it as the protocol has it."""
        text = text.replace("\r\n", "\n").replace("\n", self.line_end)
        span = {"start": self.position(start), "end": self.position(end)}
        self.text = self.text[:start] + text + self.text[end:]
        self.cursor = start + len(text)
        return {"range": span, "text": text}

    def as_the_model_sees(self, offset):
        """The text, after a cell's earlier ones; and the offset in that."""
        cells = self.notebook.cells[: self.notebook.cells.index(self)] if self.notebook else []
        above = "".join(_plain(it.text) for it in cells if it.language == self.language)
        return above + _plain(self.text), len(above + _plain(self.text[:offset]))

    def item(self):
        names = {"uri": self.uri, "languageId": self.language}
        return names | {"version": self.version, "text": self.text}


class Notebook:
    def __init__(self, uri):
        self.uri, self.cells, self.version = uri, [], 0
        self._made = 0

    def new_cell(self, language, body):
        self._made += 1
        uri = f"{self.uri.replace('file:', 'vscode-notebook-cell:')}#{self._made}"
        return Document(uri, language, f"# {HEADER_END}\n{body}", notebook=self)


def cell_entry(cell):
    return {"kind": 1 if cell.language == "markdown" else 2, "document": cell.uri}


def _plain(text):
    return text.removeprefix("\ufeff").replace("\r\n", "\n")
