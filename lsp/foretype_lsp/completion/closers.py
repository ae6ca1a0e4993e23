"""End an answer so that it meets the closers and the text that are already after the cursor."""

import re
from dataclasses import replace

from foretype_lsp.completion.answer import Draft
from foretype_lsp.completion.place import Place
from foretype_lsp.syntax.reading import CLOSER_OF, QUOTES

MOST_TRIES = 8
# What the user may have yet to write after the closers that the editor added, the usual first.
SEQUELS = ("", ";", ",", " {", " {}", ": pass", ":", " => {}", " a;")
PARSES, EVEN, OPEN = range(3)
_DOUBLED = "The model only wrote what is already there."
_TO_CLOSER = re.compile(r""".*?(</[\w.:-]*>|"{3}|'{3}|[)\]}"'`])""")
_OPENS_ANGLE = re.compile(r"(?<=\w)<(?![<=])|::<|(?<!<)<[A-Za-z/]")  # type arguments, or a tag
_ANGLE = re.compile(r"(?<![-= ])>|/>")


def splits_word(text: str, index: int) -> bool:
    return index > 0 and bool(re.fullmatch(r"\w\w", text[index - 1 : index + 1]))


def open_angles(text: str) -> int:
    """A grammar may take `useState<string` for a comparison."""
    return len(_OPENS_ANGLE.findall(text)) - len(_ANGLE.findall(text))


def before_doubled_closer(draft: Draft, place: Place) -> Draft:
    """End where the model writes the rest of the line, as far as the rest's first closer."""
    closer = _TO_CLOSER.match(place.rest.strip())
    text = draft.text
    if closer and closer[0] in QUOTES:
        # Two quotes may stand for one, so a last one decides nothing yet.
        text = text.replace(closer[0] * 2, "  ")[: None if draft.end else -1]
    for found in _before(closer[0], text, place) if closer else ():
        ending = draft.text[: len(found)]
        if (fit := rank(ending, place)) == PARSES or (fit == EVEN and _is_sure(ending, place)):
            return draft.cut(len(ending), _DOUBLED)
    return draft


def to_what_follows(draft: Draft, place: Place) -> Draft:
    """Once the answer has ended: without what is already there, or with its own closers."""
    text, rest = draft.text.rstrip(), place.rest.strip()
    if draft.end is None or draft.reason == _DOUBLED or not (rest or place.damage(text)):
        return draft
    endings = _before(rest, text, place)[::-1] if rest else []
    for at in range(text.rfind("\n") + 1, len(text)):
        is_cut = splits_word(text, at) or splits_word(rest, len(text) - at)
        endings += [text[:at]] * (rest.startswith(text[at:]) and not is_cut)
    if "\n" in draft.answer.text[: draft.end + 1] and re.match(r"[^\s)\]},;:<>/\"'`{]|/ ", rest):
        # The model ended the line its own way, so only what comes before that way serves.
        word = re.match(r"\w+", text) if splits_word(place.typed + text, len(place.typed)) else None
        endings += _before(rest[0] if rest[0] in "([|." else rest.split()[0], text, place)
        endings += [word[0]] if word else []
    endings += [draft.text] * (not splits_word(draft.text + place.rest, len(draft.text)))
    if not endings:
        return draft.cut(0, "The suggestion would run into the word after the cursor.")
    # Short of a closer that the file has too, or with one that it would take from the file.
    strays = sum(it.start >= place.position(text) for it in place.with_text(text).loose)
    if rest or strays > sum(it.start >= len(place.head.encode()) for it in place.blank.loose):
        closers = re.finditer(r"[)\]};,]|</|(?<![-= ])>" if rest else r"[)\]}]|</", text)
        doubled = [it.start() for it in closers if it[0] in (rest or place.below)]
        endings += [text[:at] for at in doubled[::-1][:MOST_TRIES]]
    if place.closing_run and place.blank.tree and not re.search(r"\n|[(\[{,]$", text):
        # Never a quote: a string that the model broke off would look finished.
        own = [it for it in place.plainly(text).loose if it.start >= len(place.typed.encode())]
        endings += [text + "".join(CLOSER_OF.get(it.token, "") for it in reversed(own))]
    best = next((it for it in endings if rank(it, place) == PARSES), None)
    best = (
        min(endings, key=lambda it: (rank(it, place), place.damage(it))) if best is None else best
    )
    return replace(draft.cut(len(best), _DOUBLED) if len(best) < len(text) else draft, text=best)


def goes_past(whole: str, inserted: str, closers: str) -> bool:
    """Whether `whole` has the editor's closers on its line, and more than an insertion gives."""
    beyond = iter(whole[len(inserted) :].partition("\n")[0])
    has_all = whole.startswith(inserted) and all(closer in beyond for closer in closers)
    return has_all and whole != inserted + closers


def rank(text: str, place: Place) -> int:
    """How well it meets the rest of the line. Where nothing parses, the line's brackets decide."""
    closer = re.match(r"[)\]}]|</[\w.:-]*", place.rest.lstrip())
    if closer and (closer[0][0] == "<" or place.is_in_text(text)):
        opener = {")": r"\(", "]": r"\[", "}": "{"}.get(closer[0], rf"<{closer[0][2:]}(?![\w.:-])")
        if len(re.findall(opener, text)) > text.count(closer[0]) + text.count("/>"):
            return OPEN  # editors also pair tags, and brackets inside strings and comments
    if place.parses(text, SEQUELS[: 4 if place.rest.strip() else 1]):
        return PARSES
    if not place.rest.strip() or place.swallows(text) or open_angles(text):
        return OPEN
    line, before = (place.plainly(it + place.rest) for it in (text, ""))
    opens = place.plainly(text).open_count > place.plainly("").open_count
    strays = len(line.loose) - line.open_count > len(before.loose) - before.open_count
    return OPEN if opens or strays or len(line.loose) > len(before.loose) else EVEN


def _is_sure(text: str, place: Place) -> bool:
    """Whether the line is closed, and the grammar could not tell of a better ending."""
    return not place.plainly(text + place.rest).open_count and not place.parses("a", SEQUELS[:4])


def _before(rest: str, text: str, place: Place) -> list[str]:
    """Not where a word of the answer only ends like the one after the cursor."""
    found = [it.start() for it in re.finditer(f"(?={re.escape(rest)})", text)][:MOST_TRIES]
    return [text[:at] for at in found if place.rest[0].isalnum() or not splits_word(text, at)]
