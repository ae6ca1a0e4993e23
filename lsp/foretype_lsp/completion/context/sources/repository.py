"""How the rest of the repository uses the names at the cursor, and lines like the cursor's."""

from collections.abc import Iterator

from foretype_lsp.completion.context.inquiry import Candidate, Inquiry
from foretype_lsp.completion.context.likeness import similar_lines

PASSAGES = 32  # for each search


def repository(inquiry: Inquiry) -> Iterator[Candidate]:
    library, own = inquiry.library, inquiry.own.file
    found = [
        it for terms in inquiry.searches for it in library.catalog.passages(terms, PASSAGES, own)
    ]
    # What the editor holds of an open file is newer than what the index does.
    files = {file for file, _ in found if not library.is_open(file)}
    lenders = {file: inquiry.on_disk(file) for file in files}
    return similar_lines(inquiry, ((lenders[file], text) for file, text in found if file in files))
