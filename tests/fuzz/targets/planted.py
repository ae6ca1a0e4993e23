"""A fault behind six hex digits. Chance needs 16**6 tries; guidance finds one at a time."""

LONGEST = 6


def seeds():
    return [bytes(6)]


def check(data):
    a, b, c, d, e, f = (it % 16 for it in (data if len(data) == 6 else bytes(6)))
    if a == 3 and b == 1 and c == 4 and d == 1 and e == 5 and f == 9:
        raise LookupError("planted")
