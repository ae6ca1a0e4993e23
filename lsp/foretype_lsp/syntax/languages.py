"""Each language as one record: its grammar, its names, and the little that a tree cannot say."""

import importlib
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import PurePosixPath

import tree_sitter

_FAMILIES = {"javascript": "script", "typescript": "script", "tsx": "script", "cpp": "c"}


@dataclass(frozen=True)
class Language:
    name: str
    grammar: str  # "wheel" or "wheel:function", after `tree_sitter_`; empty if there is none
    keys: str  # other editor ids, and file names and endings
    comment: str = "//"
    long_quote: str = ""  # an excerpt is not cut between two of these
    beyond: str = ""  # finds lines that may be right although they do not parse
    indents: bool = False  # indentation has meaning
    tabs: bool = False  # a body is indented by a tab
    tags: bool = False  # the grammar lets an element stay open
    ends: str = ""  # keywords that the grammar takes for names where they end nothing
    embeds: str = ""  # finds the edges of code in another language, which an opening edge names
    prelude: str = ""  # code is only code after this
    edge: str = ""  # inside another language: the text that ends it
    is_data: bool = False  # it has no functions to wait for

    @property
    def is_prose(self) -> bool:
        return self.name in ("markdown", "text")

    @property
    def family(self) -> str:
        """Shared by the languages whose files use each other's names."""
        return _FAMILIES.get(self.name, self.name)

    def parser(self) -> tree_sitter.Parser | None:
        """A new parser, since threads cannot share one. The grammar loads on first use."""
        return tree_sitter.Parser(self.loaded()) if self.grammar else None

    def loaded(self) -> tree_sitter.Language:
        return _grammar(self.grammar)


@cache
def _grammar(source: str) -> tree_sitter.Language:
    wheel, _, function = source.partition(":")
    module = importlib.import_module(f"tree_sitter_{wheel}")
    return tree_sitter.Language(getattr(module, function or "language")())


_MACROS = r"\b[A-Z][A-Z\d_]+\b|\b_\w|^\s*#|^\s*(?:\w+[ *]+){2,}\w.*[;{),]$|\w\s*\(.*\)\s*\{?$"
_SCRIPTS = (
    r"<(script|style)\b(?:[^<>]*?\b(?:lang=.|type=.\w+/(?:ld\+)?)(\w+)[^<>]*|[^<>]*)>|</s(?:cr|ty)"
)
_FENCES = r"\n[ \t]*(?:```+|~~~+)(?: *([\w+#-]+).*(?=\n))?"
_TRIPLE, _ANY = '"""', "."
_JSX = r"<.*\w ?& ?\w|^export type \*"
_MARKUP = r"&|\{[{%]|\w [<>]"
LANGUAGES = (
    Language("python", "python", "py .py .pyi .pyw .ipynb", "#", _TRIPLE, indents=True),
    Language(
        "javascript", "javascript", "javascriptreact script .js .jsx .mjs .cjs", "//", "`", _JSX
    ),
    Language("typescript", "typescript:language_typescript", ".ts .mts .cts", "//", "`", _JSX),
    Language("tsx", "typescript:language_tsx", "typescriptreact .tsx", "//", "`", _JSX),
    Language("go", "go", "golang .go", "//", "`"),
    Language("rust", "rust", ".rs"),
    Language("java", "java", ".java", "//", _TRIPLE),
    Language("c", "c", ".c", beyond=_MACROS),
    Language("cpp", "cpp", "c++ .h .cc .cpp .cxx .hh .hpp .hxx", beyond=_MACROS),
    Language("csharp", "c_sharp", "cs c# c-sharp .cs", "//", _TRIPLE),
    Language("kotlin", "kotlin", ".kt .kts", "//", _TRIPLE, r"\{.*\}"),
    Language("swift", "swift", ".swift", "//", _TRIPLE),
    Language("scala", "scala", ".scala .sc .sbt", "//", _TRIPLE),
    Language("dart", "dart", ".dart", "//", "'''"),
    Language("zig", "zig", ".zig"),
    Language("php", "php:language_php", ".php", prelude="<?php"),
    Language("ruby", "ruby", ".rb .rake .gemspec gemfile rakefile", "#", ends="end|else|elsif"),
    Language("lua", "lua", ".lua", "--", ends="end|else|elseif|until"),
    Language("elixir", "elixir", ".ex .exs", "#", _TRIPLE, ends="end"),
    Language("shell", "bash", "shellscript .sh .bash .zsh", "#", ends="fi|done|esac|else|elif"),
    Language("sql", "sql", ".sql", "--", beyond=_ANY, is_data=True),
    Language("make", "make", "makefile gnumakefile .mk", "#", tabs=True, beyond=_ANY, is_data=True),
    Language(
        "html",
        "html",
        "vue .html .htm .vue",
        "",
        "",
        _MARKUP,
        tags=True,
        embeds=_SCRIPTS,
        is_data=True,
    ),
    Language(
        "svelte", "svelte", ".svelte", "", "", _MARKUP, tags=True, embeds=_SCRIPTS, is_data=True
    ),
    Language("xml", "xml:language_xml", "xsl .xml .xsl .xsd .svg .csproj", "", is_data=True),
    Language("css", "css", "style .css", "", beyond=r"@|\(", is_data=True),
    Language("json", "json", "jsonc .json .jsonc", is_data=True),
    Language("yaml", "yaml", "dockercompose .yaml .yml", "#", "", "{{", indents=True, is_data=True),
    Language("toml", "toml", ".toml", "#", _TRIPLE, is_data=True),
    Language("markdown", "", ".md .markdown .mdx", "", embeds=_FENCES, is_data=True),
    Language("scss", "", "less .scss .less", "", is_data=True),
    Language("lisp", "", "clojure scheme racket .lisp .el .clj .cljs .scm .rkt", ";"),
    Language("text", "", "plaintext .txt .rst", "", is_data=True),
)
_UNKNOWN = Language("unknown", "", "", "#")
_BY_KEY = {key: it for it in LANGUAGES for key in (it.name, *it.keys.split())}


@lru_cache(maxsize=256)
def language_of(path: str, language_id: str = "") -> Language:
    """By the editor's id, or else by the file's ending or name. Any other is named "unknown"."""
    file, given = PurePosixPath(path.lower()), language_id.lower()
    keys = (given, f".{given}", file.suffix, file.name if file.name.endswith("file") else "")
    return next((_BY_KEY[key] for key in keys if key in _BY_KEY), _UNKNOWN)
