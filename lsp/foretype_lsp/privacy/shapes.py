"""Where a line holds a secret, judged by its shape. Each rule's time is linear in the line.

No kept rule set fits: gitleaks is a Go program, and detect-secrets flags any string that is given
to a name such as `secret`, with no look at the value.
"""

import re
from collections.abc import Iterator

from foretype_lsp.privacy.randomness import JUDGED, is_dense, is_mixed, is_random

Span = tuple[int, int]

# Starts that issuers chose so that scanners would know their tokens. The rest may be plain hex.
_STARTS = r"""
    gh[pousr]_ github_pat_ gl(?:pat|dt|rt|ptt|cbt|oas|sa|c)[-_] xox[a-z][-.] xapp- sk[-_] rk_ whsec_
    AIza ya29\. GOCSPX- hf_ api_org_ npm_ pypi- rubygems_ do[opr]_v1_ shp(?:at|ca|pa|ss)_ SG\.
    sq0(?:atp|csp)- dapi key- xkeysib- lin_api_ PMAK- pul- dp\.(?:pt|st|sa|ct)\. hv[sbr]\. NRAK-
    sntry[su]_ secret_ ntn_ pscale_(?:pw|tkn|oauth)_ dckr_pat_ gsk_ xai- pplx- r8_ nvapi- sbp_
    tskey- figd_ ATATT ATBB fo1_ pat(?=\w{14}\.) lsv2_ AGE-SECRET-KEY- access_token\$ EAA
"""
_KNOWN = re.compile(
    rf"""(?<![^\W_])(?:
        (?:{"|".join(_STARTS.split())}) (?P<rest>[\w+/=.$-]{{12,}}+)
      | (?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{{12,}}+ | LTAI[A-Za-z0-9]{{12,}}+ | SK[0-9a-f]{{32}}
      | eyJ[\w.-]{{16,}}+ | [0-9a-f]{{32}}-us\d++ | \d{{8,10}}:AA[\w-]{{20,}}+
    )""",
    re.VERBOSE | re.ASCII,
)
# These need no look at how random the rest is.
_EXACT = re.compile(
    r"""(?:gh[pousr]_|npm_|hf_|sk-|gsk_|r8_|AGE-SECRET-KEY-)[A-Za-z0-9]{30} | [sr]k_live_\w{16}
    | (?:glpat-|AIza|GOCSPX-|sk-proj-|sk-ant-|dckr_pat_)[\w-]{20} | github_pat_\d | xox[a-z]-\d""",
    re.VERBOSE,
)
_RUN = re.compile(r"[A-Za-z0-9+/_-]{24,}+=*+")
_PUBLIC = re.compile(r"sha\d+-|base64,|h1:")  # digests and pictures
_PUBLIC_URL = re.compile(r"https?://[^\s?&=\"']*$")
_IN_URL = re.compile(
    r"""://[^\s/:@"'`]*+:(?P<password>[^\s"'`]{1,128})@(?=[\w\[${%])
    | ://(?P<token>[\w-]{20,}+)@
    | (?:hooks\.slack\.com/\w+|/api/webhooks|\.office\.com/webhookb?2?)/(?P<hook>[\w/@-]{12,}+)""",
    re.VERBOSE,
)
_SURE_NAME = re.compile(r"pass(?:word|wd|phrase)|(?<![a-z])pass\b|pwd|_pw\b|secret")
_NAME = re.compile(r"key|secret|token|pass|pwd|_pw\b|auth|cred|bearer|basic|salt|cookie|\bsig|dsn")
# From a name to its value: a type, a call such as `getenv(` and the like may stand between.
_GIVES = re.compile(
    r"""(?:[=:,(\[>|?]|\b(?:or|bearer|basic|token|by|password|(?:define|env|set) \w+)|--[\w-]+)
    \s*+[a-z@]?["'`]*$""",
    re.VERBOSE,
)
# A password is no more than a word with a digit, so only its own name counts, directly before it.
_GIVES_DIRECTLY = re.compile(
    rf"""(?:{_SURE_NAME.pattern})(?:_?key)?s?["'\]]*
    (?:(?:\s*:)?\s*[\w&]+\s*=|\s*(?::?=>?|[:,>(])|\s)\s*+[a-z@]?["'`]*$""",
    re.VERBOSE,
)
_QUOTED = re.compile(r"""(?=(["'`])((?:(?!\1)\S){6,4096}+)(?:\1|$))""")
_BARE = re.compile(r"""(?<![^\s=:>])([^\s"'`,;:<>&=(){}\[\]]{8,}+=*+)(?![(\[{])""")
_ALONE = re.compile(r"""[\s-]*+(?:"?value"?: *)?["'`]?([^\s"'`,;:(){}\[\]]{8,}+)["'`,;)\s]*+$""")
_STAND_IN = re.compile(
    r"[$%<{*\[]|.*(?:\$\{|\{\w*\}|%[sv(]|\.\.\.)|(?:\w+://|[.~]?/)[a-z\d_./~-]*$"
)
_CODE = re.compile(r"[*&!]?[A-Za-z_]\w*(?:(?:\.|->|\?\.)[A-Za-z_]\w*)+|[a-z\d_/.-]+\.[a-z]{2,5}")
_NO_PASSWORD = re.compile(
    r"(?i:sha|md|utf|base|pbkdf|argon|u?int|aes|[hr]s)[-_]?\d+\w*|.*[\\(\[].*"
)
_LONG = re.compile(r"[\w+/=.$:-]{16}")
_NAME_REACH = 64  # characters


def secrets_in(line: str) -> list[Span]:
    spans = []
    if _LONG.search(line):
        spans += [it.span() for it in _KNOWN.finditer(line) if _is_token(it)]
        spans += [it.span() for it in _RUN.finditer(line) if _is_blob(it)]
    if "://" in line:
        spans += _in_urls(line)
    if _NAME.search(line.lower()):
        spans += _named_values(line)
    return spans


def lone_value(line: str) -> Span | None:
    """A value with nothing beside it, which is a secret if the line above names one."""
    found = _ALONE.match(line)
    is_value = found and _is_secret(found[1], "password=", is_quoted=found[1] not in line.split())
    return found.span(1) if found and is_value else None


def is_named_by(above: str, line: str, value: str) -> bool:
    above = above[-_NAME_REACH:].lower().rstrip()
    name = above.rstrip(" =:(|>-\\,")
    goes_on = name != above or "value" in line  # as in YAML's `name: A` and `value: B`
    return goes_on and _is_secret(value, name + "=", is_quoted=True)


def _is_token(found: re.Match[str]) -> bool:
    rest = (found["rest"] or "")[:JUDGED]
    if not rest or _EXACT.match(found[0]) or is_dense(rest):
        return True
    return any(is_random(part) for part in rest.split(".") if len(part) >= 12)


def _is_blob(run: re.Match[str]) -> bool:
    line, start = run.string, run.start()
    is_public = _PUBLIC.search(line, max(0, start - 7), start + 7) or _PUBLIC_URL.search(
        line, max(0, start - JUDGED), start + 2
    )
    return is_dense(run[0]) and not is_public


def _in_urls(line: str) -> Iterator[Span]:
    for found in _IN_URL.finditer(line):
        kind = found.lastgroup
        assert kind
        is_port = kind == "password" and re.match(r"\d*/", found[kind])
        if not (is_port or _is_stand_in(found[kind]) or found[kind] in ("pass", "password")):
            yield found.span(kind)


def _named_values(line: str) -> Iterator[Span]:
    for pattern, group in ((_QUOTED, 2), (_BARE, 1)):
        for start, end in (found.span(group) for found in pattern.finditer(line)):
            before = line[max(0, start - _NAME_REACH) : start].lower()
            if _is_secret(line[start:end], before, is_quoted=pattern is _QUOTED):
                yield start, end


def _is_secret(value: str, before: str, *, is_quoted: bool) -> bool:
    value = value[:JUDGED]
    if not (_NAME.search(before) and _GIVES.search(before)) or _is_stand_in(value):
        return False
    if _CODE.fullmatch(value) and not is_dense(value):
        return False
    is_direct = _GIVES_DIRECTLY.search(before)
    return is_random(value) or bool(is_direct and (_is_chosen(value, is_quoted) or is_mixed(value)))


def _is_stand_in(value: str) -> bool:
    """A variable, a format or a path. A generated password may start with such a sign too."""
    is_generated = len(value) >= 12 and (is_dense(value) or is_mixed(value))
    return bool(_STAND_IN.match(value)) and not is_generated


def _is_chosen(value: str, is_quoted: bool) -> bool:
    """People choose passwords, so a digit or a sign among the letters is all there is to see."""
    marks = r"\d|.[!@#$%^&*+]" if is_quoted else r"\d\d|\d[a-z]|\w[!@#$%^]"
    has_letters = sum(map(str.isalpha, value)) >= 3
    is_code = _NO_PASSWORD.fullmatch(value) and not value.startswith("django-insecure-")
    return has_letters and bool(re.search(marks, value)) and not is_code
