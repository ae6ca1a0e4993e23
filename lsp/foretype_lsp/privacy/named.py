"""Values that are secrets by what stands before them. Each rule's time is linear in the line."""

import re
from collections.abc import Iterator, Sequence

from foretype_lsp.privacy.randomness import JUDGED, is_dense, is_mixed, is_random

Span = tuple[int, int]

LINES_ABOVE = 20  # that may name a value which stands alone
_NAME_REACH = 96  # characters
_NAME = re.compile(
    r"""key|secret|token|pass|pw|auth(?!or(?!i[sz]))|cred(?!it)|bearer|basic|salt|cookie|dsn|appid
    |\bsig(?!ned|nal)|login|identified\ by""",
    re.VERBOSE,
)
_STRING = r"""(?:\\?["'][^"']*["']|[\w.]+)"""
# A password is no more than a word with a digit, so only its own name counts, directly before it.
_NAMES_A_PASSWORD = re.compile(
    rf"""(?: (?:pass(?:word|wd|phrase|\b)|pwd|(?<![a-z])pw\b|secret) (?:s|_?key|_(?:prod|dev)\w*)?
            [\\"'\]]* (?: [\s,]*"?value"?\s*[:=] | (?:\s*:)?\s*[\w&]+\s*=
                        | \s*(?::?=>?|[:,>(]|<-|:-) | \s*(?:\|\||\?\?) | \s)
        | identified\ by | (?:login|auth)\s*=?\s*\({_STRING},
    ) \s*+[a-z@]?[\\"'`{{]*$""",
    re.VERBOSE,
)
# Plain words are a password only as the whole literal that is given to a password's own name.
_GIVEN_TO_A_PASSWORD = re.compile(
    r"""(?<!\?\ ["']) (?:pass(?:word|wd|phrase)|(?<=_)(?:pwd|pass)) ["'\]]{0,2} (?:\ ?:\ ?\w{1,16})?
    \ {0,32} (?::?=>?|:) \ {0,32} b?(["']) (?P<value>(?:(?!\1)[^\\]){5,128}+) \1""",
    re.VERBOSE | re.IGNORECASE,
)
# With no quotes, as in YAML or a shell. Code would have an underscore, a capital or a comma.
_SET_AS_A_PASSWORD = re.compile(
    r"""[ \t-]{0,64}+ (?:export\ |ENV\ )? [\w.]{0,64}? (?i:pass(?:word|wd|phrase)|_pwd|_pass)
    (?:=|:\ {1,8}) (?P<value>[a-z][a-z-]{6,127}+) [ \t\r]{0,64}$""",
    re.VERBOSE,
)
# A label, a message, a field's name or a rule: code about passwords is full of those.
_ABOUT_A_PASSWORD = re.compile(
    r"(?i:pass|pwd|^string$|^required|^hidden$|^undefined$|^boolean$)|^[A-Z].* |[.:!?] ?$|[|{]"
)
# Drivers and commands that take a password with no name.
_IN_COMMAND = re.compile(
    r"""(?: \s(?:-u|--user)[\ =]["']?[^\s:]{1,64}: | jdbc:oracle:\w+:\w+/
      | ["'=\s]\w++:(?=[^\s@]{1,64}@(?:tcp|unix)\()
      | \b(?:mysql\w*|sshpass|login|mongo\w*)\b[^|;]{0,96}?\s-p\ ?["']?
      | redis-cli[^|;]{0,96}?\s-a\ ["']?
    ) (?P<value>[^\s"'`]{6,128}?) (?=@(?:tcp\(|unix\(|//|[\w.-]+:\d)|[\s"'`]|$)""",
    re.VERBOSE,
)
_QUOTED = re.compile(r"""(?=(["'`])((?:(?!\\?\1)\S){6,4096}+)(?:\\?\1|$))""")
_BARE = re.compile(r"""(?<![^\s=:>\[{])([^\s"'`,;:<>&=(){}\[\]]{8,}+=*+)(?![(\[{])""")
# A file of settings gives a value the rest of its line, whatever signs are in it.
_TO_THE_END = re.compile(r"""^[\w .-]{1,96}(?:=|: )([^\s"'`]{10,256})(?<![)\]},;:(\[{])\s*$""")
_ALONE = re.compile(
    r"""[\s-]*+ (?P<label>(?:\w+:)?"?(?:value|default)"?\s*[:=]\s*|<(?:string|value)>)?
    ["'`]? (?![A-Za-z_]\w*=[^=\s"']) (?P<value>[^\s"'`,;:<(){}\[\]]{8,}+)
    [\\"'`,;)+/>\s]*+ (?:$|\#|<|(?<=//))""",
    re.VERBOSE,
)
_ITEM = re.compile(r"""\s*(?:$|#|//|- \S+$|["'`][^"'`]*["'`][\s,+]*(?:$|#|//))""")
_STAND_IN = re.compile(
    r"[$%<{*\[]|.*(?:\$\{|\{\w*\}|%[sv(]|\.\.\.)|(?:\w+://|[.~]?/)[a-z\d_./~-]*$"
)
_CODE = re.compile(r"[*&!]?[A-Za-z_]\w*(?:(?:\.|->|\?\.)[A-Za-z_]\w*)+|[a-z\d_/.-]+\.[a-z]{2,5}")
# Words with digits that code about secrets is full of.
_TERMS = re.compile(
    r"""(?:ed|x|curve)25519|b(?:ase)?64|x509|oauth2|argon2|pbkdf2|md5|secp\d+[kr]1
    |(?:sha|utf|pkcs|aes|u?int|rsa|chacha|poly)[-_]?\d+|[hrep]s?(?:256|384|512)""",
    re.VERBOSE | re.IGNORECASE,
)


def named_values(line: str) -> Iterator[Span]:
    if " -" in line or "@" in line:
        for found in _IN_COMMAND.finditer(line):
            if _is_secret(found["value"], "password=", is_quoted=True):
                yield found.span("value")
    if not _NAME.search(line.lower()):
        return
    for found in filter(
        None, (*_GIVEN_TO_A_PASSWORD.finditer(line), _SET_AS_A_PASSWORD.match(line))
    ):
        if not (is_stand_in(found["value"]) or _ABOUT_A_PASSWORD.search(found["value"])):
            yield found.span("value")
    for pattern, group in ((_QUOTED, 2), (_BARE, 1), (_TO_THE_END, 1)):
        for start, end in (found.span(group) for found in pattern.finditer(line)):
            before = line[max(0, start - _NAME_REACH) : start].lower()
            if _is_secret(line[start:end], before, is_quoted=pattern is _QUOTED):
                yield start, end


def lone_value(line: str) -> Span | None:
    """A value with no name on its line, which is a secret if a line above names one."""
    found = _ALONE.match(line)
    is_quoted = bool(found and found["value"] not in line.split())
    is_value = found and _is_secret(found["value"], "password=", is_quoted=is_quoted)
    return found.span("value") if found and is_value else None


def is_named_by(above: Sequence[str], line: str) -> bool:
    """For a line with a lone value. The nearest line above comes last."""
    found = _ALONE.match(line)
    assert found
    names = [it[-_NAME_REACH:].lower().rstrip() for it in above if not _ITEM.match(it)]
    # A label such as `value:` belongs to a record, which may have other fields before it.
    names = names[-3:] if found["label"] else [it for it in names[-1:] if it[-1] in "=:([{|>-\\,"]
    endings = " =:([{|>-\\,"
    return any(_is_secret(found["value"], it.rstrip(endings) + "=", is_quoted=True) for it in names)


def is_stand_in(value: str) -> bool:
    """A variable, a format or a path. A generated password may start with such a sign too."""
    is_generated = len(value) >= 12 and (is_dense(value) or is_mixed(value))
    return bool(_STAND_IN.match(value)) and not is_generated


def _is_secret(value: str, before: str, *, is_quoted: bool) -> bool:
    value = value[:JUDGED]
    if not _NAME.search(before) or is_stand_in(value):
        return False
    if _CODE.fullmatch(value) and not is_dense(value):
        return False
    value = _TERMS.sub("_", value)
    if is_random(value):
        return True
    is_password = is_mixed(value) or _is_chosen(value, is_quoted)
    return is_password and bool(_NAMES_A_PASSWORD.search(before))


def _is_chosen(value: str, is_quoted: bool) -> bool:
    """People choose passwords, so a digit or a sign among the letters is all there is to see."""
    marks = r"\d|.[!@#$%^&*+]" if is_quoted else r"\d\d|\d[a-z]|\w[!@#$%^]"
    has_letters = sum(map(str.isalpha, value)) >= 3
    is_code = re.search(r"[\\(\[]|^\w+(?:![rsa]|=\d)$", value)
    return has_letters and bool(re.search(marks, value)) and not is_code
