"""Where a line holds a secret, judged by its shape. Each rule's time is linear in the line.

No kept rule set fits: gitleaks is a Go program, and detect-secrets flags any string that is given
to a name such as `secret`, with no look at the value.
"""

import re
from collections.abc import Iterator

from foretype_lsp.privacy.named import Span, is_stand_in, named_values
from foretype_lsp.privacy.randomness import JUDGED, is_dense, is_random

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
      | django-insecure-[^\s"']{{12,}}+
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
    r"""://[^\s/:"'`]*+:(?P<password>[^\s"'`]{1,128})@(?=[\w\[${%])
    | ://(?P<token>[\w-]{20,}+)@
    | (?:hooks\.slack\.com/\w+|/api/webhooks|\.office\.com/webhookb?2?)/(?P<hook>[\w/@-]{12,}+)""",
    re.VERBOSE,
)
_LONG = re.compile(r"[\w+/=.$:-]{16}")


def secrets_in(line: str) -> list[Span]:
    spans = []
    if _LONG.search(line):
        spans += [it.span() for it in _KNOWN.finditer(line) if _is_token(it)]
        spans += [it.span() for it in _RUN.finditer(line) if _is_blob(it)]
    if "://" in line:
        spans += _in_urls(line)
    return [*spans, *named_values(line)]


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
        if not (is_port or is_stand_in(found[kind]) or found[kind] in ("pass", "password")):
            yield found.span(kind)
