"""What to ask when the user asked by hand, and nothing of the model's answer can be shown."""

from dataclasses import replace

from foretype_inference.api import Piece, Request
from foretype_lsp.completion.answer import Answer
from foretype_lsp.completion.place import Place


def second_try(request: Request, answer: Answer, place: Place) -> tuple[Request, tuple[Piece, ...]]:
    """A request that leaves the answer where the model was least sure, and the pieces it keeps."""
    starts = [piece.text.lstrip(" \t")[:1] for piece in answer.pieces]
    at_once = (request.avoid or "") + place.closing_run[:1]
    choices = []
    for index, piece in enumerate(answer.pieces):
        choices += [index] * bool(starts[index])
        if "\n" in piece.text or (starts[index] and starts[index] in at_once):
            break
    fork = min(choices, key=lambda index: answer.pieces[index].logprob, default=0)
    kept = answer.pieces[:fork]
    text = "".join(piece.text for piece in kept)
    avoid = "".join(starts[fork : fork + 1]) + ("" if text.strip() else at_once)
    typed = None if request.typed is None else request.typed + len(text)
    return replace(request, prefix=request.prefix + text, typed=typed, avoid=avoid), kept
