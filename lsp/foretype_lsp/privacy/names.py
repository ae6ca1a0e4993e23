"""Which names mark a file as secret."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from urllib.parse import unquote

from foretype_lsp.privacy.globs import glob, has_backward_range

_LONGEST_NAME, _LONGEST_PATH = 255, 4096  # that a file system allows; an address can hold more
# Names of data files only: `secrets.py` and `credentials.ts` are ordinary code.
_NAME = re.compile(
    r"""
      \.env.* | .*\.env | .*\.secrets? | \.dev\.vars.* | .*\.env\.(?:dev|prod|stag|test)[a-z]*
    | .*\.(?:pem|key|p8|p12|pfx|ppk|jks|keystore|kdbx|gpg|asc|ovpn|tfvars|tfstate)
    | .*\.(?:tfvars|tfstate)\.json | .*\.kubeconfig | id_(?:rsa|dsa|ecdsa|ed25519).*
    | [._]netrc | \.(?:npmrc|pypirc|pgpass|htpasswd|s3cfg|boto|my\.cnf|vault-token|dockercfg)
    | (?=.*(?:secret(?!ar|e[^n]|ion)|credential))
      (?:.*\.(?:json[c5]?|ya?ml|toml|ini|cfg|conf|properties|xml|plist|xcconfig|csv|txt|enc))
    | (?:.*[-_.])? (?:secrets?|credentials?) | service[-_ ]?account.*\.json
    | \.\w*_history | env\.(?:dev|prod|stag|test|local)[a-z]* | .+\.env\.(?:json|ya?ml)
    | kubeconfig(?:[-_][\w-]*)?(?:\.ya?ml)? | (?:\.(?:npmrc|netrc|pypirc)|credentials)[-_][\w-]*
    | pgpass\.conf | \.pg_service\.conf | \.?vault[-_]pass(?:word)? | htpasswd | token\.json
    | auth\.json
    | key(?:store)?\.properties
    | (?:.*[-_.\ ])? (?:passwords?|(?:api|access|private)[-_]?keys?) \.(?:json|ya?ml|csv|txt)
    """,
    re.VERBOSE | re.DOTALL,
)
# What file managers, browsers, editors and people add to the name of a copy.
_COPY = re.compile(
    r"""^(?:copy\ of\ |\#) | [-_ ]+copy\b | \ ?\(\d+\)
    | (?:[~\#] | \.(?:bak|backup|old|orig|local|save|swp|tmp|txt|dist|example|sample)
        | [-_. ]?\d++)++$""",
    re.VERBOSE,
)
_MOST_CHOICES = 8
_PLACES = (".ssh/", ".gnupg/", ".aws/", ".kube/", ".docker/config.json")
_ADDRESS = re.compile(r"[a-z][\w+.-]+:")  # a drive has one letter


def is_pattern(text: str) -> bool:
    """With a range that runs backwards, or braces that are not understood, nobody can say what
    it was to hide."""
    if len(choices := re.findall(r"\{[^{}]*,[^{}]*\}", text)) > 1:
        return False
    if choices and choices[0].count(",") >= _MOST_CHOICES:
        return False
    return not has_backward_range(_encoded(text.replace("\\", "/")))


@lru_cache(maxsize=1024)  # every request asks about every file in use
def is_secret_name(name: str, patterns: tuple[str, ...] = ()) -> bool:
    """For a path, or an address with paths inside it. Case does not count."""
    text = name.replace("\\", "/").lower()
    paths = {text}
    if _ADDRESS.match(text):
        paths.update(re.split(r'[:!?#&="]', unquote(text[-_LONGEST_PATH:])))
    return any(_has_secret_name(path) or is_listed(path, _PLACES + patterns) for path in paths)


def _has_secret_name(path: str) -> bool:
    name = path.rpartition("/")[2][-_LONGEST_NAME:]
    # An ending such as `.p12` is no copy's number, so each stage of trimming is tried.
    stages = (name, name.rstrip("~#"), name.rpartition(".")[0] if _is_backup(name) else "")
    return any(map(_NAME.fullmatch, (*stages, _COPY.sub("", name))))


def _is_backup(name: str) -> bool:
    return not _COPY.sub("", "." + name.rpartition(".")[2])


def is_listed(path: str, patterns: tuple[str, ...]) -> bool:
    """A pattern that matches a folder takes all that is in it, so a match of a start is enough."""
    path = path.lower()
    # `[id].ts` is a file's name as often as it is a pattern.
    literal = (_trimmed(pattern).rstrip("/") for pattern in patterns if "[" in pattern)
    if any(f"/{name}/" in f"/{path}/" for name in literal):
        return True
    subject = _encoded(path[-_LONGEST_PATH:]) + b"/"
    return any(matcher.match(subject) for matcher in _matchers(patterns))


@lru_cache(maxsize=8)
def _matchers(patterns: tuple[str, ...]) -> list[re.Pattern[bytes]]:
    # The leading `**/` also makes a `!` plain text, so no pattern can take back another.
    lines = filter(None, map(_trimmed, patterns))
    globs = (f"**/{it}*" if it.endswith("/") else f"**/{it}" for it in _with_choices(lines))
    return [matcher for text in globs if (matcher := glob(_encoded(text)))]


def _with_choices(lines: Iterable[str]) -> Iterator[str]:
    """Editors read `*.{a,b}` as a choice, and people expect that in an editor's settings."""
    for line in lines:
        yield line
        if found := re.search(r"\{([^{}]*,[^{}]*)\}", line):
            choices = found[1].split(",")
            yield from (line[: found.start()] + it + line[found.end() :] for it in choices)


def _trimmed(pattern: str) -> str:
    return re.sub(r"^[.~]?/", "", pattern.strip().replace("\\", "/")).lower()


def _encoded(text: str) -> bytes:
    return text.encode(errors="replace")
