"""Each source answers "what would help at this cursor?" with candidates."""

from foretype_lsp.completion.context.inquiry import Source
from foretype_lsp.completion.context.sources.definitions import definitions
from foretype_lsp.completion.context.sources.documents import open_files, same_file
from foretype_lsp.completion.context.sources.repository import repository

SOURCES: dict[str, Source] = {
    "same-file": same_file,
    "open-files": open_files,
    "imports": definitions,
    "repository": repository,
}
