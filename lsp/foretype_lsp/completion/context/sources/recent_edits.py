"""The lines that the user has just written elsewhere, which the next line often uses or repeats."""

from collections.abc import Iterator
from dataclasses import replace

from foretype_lsp.completion.context.inquiry import Candidate, Inquiry, lender_of
from foretype_lsp.completion.context.likeness import similar_lines

EDITS = 6
LINES_OF_AN_EDIT = 12
LEAST_WORTH = 0.06  # of the latest edit's best line, however unlike the cursor's it is
BOOST = 4  # a factor
FADING = 0.8  # for each later edit


def recent_edits(inquiry: Inquiry) -> Iterator[Candidate]:
    homes = {it.buffer.name: (lender_of(it), it.module) for it in inquiry.others}
    homes[inquiry.cursor.name] = inquiry.itself, inquiry.own.whole or inquiry.own
    edits = [
        it for it in inquiry.patches[::-1] if it.document in homes and it.versions[-1].is_by_hand
    ]
    for age, edit in enumerate(edits[:EDITS]):
        lender, module = homes[edit.document]
        # The outline has only code, with its secrets masked; the history has the bare text.
        code = set(module.outline.lines).difference(edit.old.split("\n"))
        lines = [it for it in map(str.rstrip, edit.new.split("\n")) if it and it in code]
        found = similar_lines(inquiry, [(lender, "\n".join(lines[:LINES_OF_AN_EDIT]))])
        for rank, candidate in enumerate(sorted(found, key=lambda it: -it.worth)):
            worth = min(1.0, BOOST * candidate.worth + LEAST_WORTH * (rank == 0))
            yield replace(candidate, worth=worth * FADING**age)
