"""What the gate does to a request, with no server around it."""

import asyncio

import pytest

from foretype_inference.api import ForetypeError, Request, Snippet
from foretype_lsp.completion.cursor import Cursor
from foretype_lsp.privacy.gate import TextGate, is_in_secret, shows_secret

HEX = "9f3c1be07a5d48e2b6c0d1f4a7e8b923"
LINE, STARRED = f'api_key = "{HEX}"\n', f'api_key = "{"*" * 32}"\n'


def at(marked, path="a.py"):
    return Cursor(marked.replace("▮", ""), marked.index("▮"), path)


async def screened(gate, *snippets, text="x = 1\n", path="a.py"):
    return await gate.screened(Request(path, text, "", snippets=snippets), at(f"{text}▮", path))


@pytest.mark.parametrize(
    "file",
    [
        {"path": ".env"},
        {"path": "mine.py"},
        {"text": "-----BEGIN EC PRIVATE KEY-----\n"},
        {"text": "PuTTY-User-Key-File-3: ssh-rsa\n"},
    ],
)
async def test_a_secret_file_is_refused(file):
    with pytest.raises(ForetypeError, match="may hold secrets"):
        await screened(TextGate(("mine.py",)), **file)


async def test_snippets_are_masked_or_left_out():
    gate, plain = TextGate(), Snippet("b.py", "b = 2\n")
    request = await screened(gate, Snippet(".env", "A=1\n"), Snippet("c.py", LINE), plain)
    assert request.snippets == (Snippet("c.py", STARRED), plain)
    gate.know((), is_wary=True)
    assert (await screened(gate, plain)).snippets == ()


@pytest.mark.parametrize(
    ("form", "secret"),
    [
        ('a_line_not_seen_before = 1\napi_key = "{}"\n', HEX),
        ("pem = '''-----BEGIN PRIVATE KEY-----\n{}\n", "A" * 64),
    ],
)
async def test_a_secret_among_plain_lines_is_masked(form, secret):
    request = await screened(TextGate(), text=form.format(secret))
    assert request.prefix == form.format("*" * len(secret))


async def test_text_waits_for_the_patterns_and_is_held_while_they_are_in_doubt():
    gate = TextGate()
    gate.expect_news()
    waiting = asyncio.create_task(screened(gate))
    await asyncio.sleep(0)
    gate.know((), "Unreadable.")
    with pytest.raises(ForetypeError, match="Unreadable"):
        await waiting


@pytest.mark.parametrize("padding", [0, 3990, 9000])
@pytest.mark.parametrize(
    ("above", "prefix", "suffix", "below"),
    [
        ("", "a\nb", f'; api_key = "{HEX[:6]}', f'{HEX[6:]}"\n'),
        ("", "a\nb", f'; api_key = "{HEX[:6]}', 'e07a"\n'),
        ("", "a\napi_keys = [", f'\n  "{HEX[:6]}{HEX[-6:]}",\n]\n', ""),
        ("", "a\nb", f'\napi_key = "{HEX[:6]}', f'{HEX[6:]}"\n'),
        (f'api_key = "{HEX[:-6]}', f'{HEX[-6:]}"\na\nb', "\n", ""),
        (f'api_key = "{HEX[:-6]}', f'{HEX[-6:]}"; b', "\n", ""),
    ],
)
async def test_the_end_of_a_secret_that_a_request_cuts_is_masked(
    padding, above, prefix, suffix, below
):
    above, below = "\n" * padding + above, below + "\n" * padding
    request = Request("a.py", prefix, suffix, offset=len(above))
    sent = await TextGate().screened(request, at(f"{above}{prefix}▮{suffix}{below}"))
    expected = f"{prefix}▮{suffix}".replace(HEX[:6], "*" * 6).replace(HEX[-6:], "*" * 6)
    assert f"{sent.prefix}▮{sent.suffix}" == expected


@pytest.mark.parametrize(
    ("marked", "expected"),
    [
        (f'api_key = "▮{HEX}"', False),
        (f'api_key = "9▮{HEX}"', True),
        (f'api_key = "{HEX}▮"', True),
        (f'api_key = "{HEX}"▮', False),
        ("api_keys = [\n" + '  "a",\n' * 19 + f'  "{HEX}▮"', True),
        ("digests = [\n" + f'  "{HEX}▮"', False),
    ],
    ids=["before", "in", "end", "after", "named above", "unnamed"],
)
def test_whether_the_cursor_is_in_a_secret(marked, expected):
    assert is_in_secret(at(marked)) == expected


@pytest.mark.parametrize(
    ("marked", "suggestion", "lent", "expected"),
    [
        (f"{LINE}a = ▮", "b ** 2", "", False),
        (f'f(▮, api_key="{HEX}")', "b", "", False),
        (f"{LINE}a = ▮", '"***"', "", True),
        ("a = ▮", '"***"', STARRED, True),
        ("a = ▮", '"***"', "b = 2\n", False),
        ("a = ▮", "b", STARRED, False),
    ],
)
def test_only_a_suggestion_with_a_secret_or_its_mask_is_held(marked, suggestion, lent, expected):
    request = Request("a.py", *marked.split("▮"), snippets=(Snippet("b.py", lent),))
    assert shows_secret(suggestion, at(marked), request) == expected
