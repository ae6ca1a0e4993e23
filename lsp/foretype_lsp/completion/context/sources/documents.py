"""Lines like the cursor's in the open documents, saved or not."""

from collections.abc import Iterator

from foretype_lsp.completion.context.desk import OWN
from foretype_lsp.completion.context.inquiry import Candidate, Inquiry, Lender, lender_of
from foretype_lsp.completion.context.likeness import similar_lines

PASSAGES = 16


def same_file(inquiry: Inquiry) -> Iterator[Candidate]:
    inquiry.desk.store_own(inquiry.own)
    return _search(inquiry, {OWN: inquiry.itself})


def open_files(inquiry: Inquiry) -> Iterator[Candidate]:
    return _search(inquiry, {sheet.number: lender_of(sheet) for sheet in inquiry.others})


def _search(inquiry: Inquiry, lenders: dict[int, Lender]) -> Iterator[Candidate]:
    hits = inquiry.desk.store.search(inquiry.searches[-1], PASSAGES, lenders) if lenders else []
    return similar_lines(inquiry, ((lenders[hit.file], hit.text) for hit in hits))
