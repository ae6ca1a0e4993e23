"""After any bytes, in reads of any size, the editor's stream comes back into step."""

import json

from foretype_lsp.server import framing

# Small enough for an input to pass each of them.
framing.MAX_HEADER_BYTES, framing.MAX_MESSAGE_BYTES = 200, 1500
framing.MAX_STRUCTURE_BYTES, framing._ENDS = 400, 128
_SOUND = {"jsonrpc": "2.0", "id": 1, "method": "a/b", "params": {"uri": "file:///a", "text": "é"}}


def _framed(body, headers=b""):
    return b"Content-Length: %d\r\n%s\r\n%s" % (len(body), headers, body)


def _read(data, size):
    parts = (data[at : at + size] for at in range(0, len(data), size))
    return list(framing.messages(lambda: next(parts, b"")))


def seeds():
    body = json.dumps(_SOUND).encode()
    streams = (
        _framed(body) * 2,
        _framed(body, b"Content-Type: application/vscode-jsonrpc; charset=utf-8\r\n"),
        _framed(body, b"A: b\r\n" * 40),
        body + _framed(body)[:-9],
        _framed(b'{"a":%s}' % (b"[" * 101 + b"]" * 101)),
        *(_framed(json.dumps(_SOUND | {"a": it}).encode()) for it in ([0] * 150, "a" * 1500)),
    )
    return [bytes([size]) + it for it in streams for size in (6, 255)]


def check(data):
    size, data = 1 + sum(data[:1]) ** 2 // 16, data[1:]
    # A header with no end takes the first, and its length may end inside the second's header.
    after = [_SOUND | {"id": number} for number in range(3)]
    read = _read(data + b"".join(_framed(json.dumps(it).encode()) for it in after), size)
    assert read[-1:] == after[-1:], "out of step"
    for it in read:
        if isinstance(it, framing.Refused):
            assert it.reason.endswith(".") and it.fields.keys() <= {"id", "method", "uri"}
            assert all(type(value) in (int, str) for value in it.fields.values())
        else:
            assert type(it) is dict
            assert _depth(it) <= framing.MAX_NESTING

    sent = _SOUND | {"params": {"text": data[:200].decode(errors="replace")}}
    body = json.dumps(sent, ensure_ascii=False, indent=size % 2 or None).encode()
    assert _read(_framed(body) * 2, size) == [sent] * 2, "text passed for a header"


def _depth(value):
    if not isinstance(value, dict | list):
        return 0
    return 1 + max(map(_depth, value.values() if isinstance(value, dict) else value), default=0)
