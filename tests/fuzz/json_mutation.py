"""Changes one value in a JSON text. Most changes to its bytes only make it no JSON."""

import json
import math

ODD = (
    *(None, True, False, "", "a", "\n", "\0", "\ud800", "a" * 600, [], {}, [[]], [""], ["a", 1]),
    *(0, 1, -1, 2, 31, 32, 33, 256, 2**31 - 1, 2**31, 2**32, 2**53 + 1, 2**63, 2**64 - 1, 10**400),
    *(0.0, 0.5, -0.5, 1e-320, 1e-40, 1e38, 1e308, math.inf, -math.inf, math.nan),
    *([0], [0, 0], [1, 2], [0.0, 0.5], [math.nan], [0, 2**63], [2**63, 0], [0, 2**64 - 1]),
)


def mutate(data, rng):
    try:
        top = json.loads(data)
        places = list(_places(top))
        # Or the items of long lists would draw nearly every change.
        named = [it for it in places if isinstance(it[0], dict)]
        holder, key = rng.choice(rng.choice((places, named or places)))
    except (ValueError, RecursionError, IndexError):
        return None
    old, (other, other_key) = holder[key], rng.choice(places)
    match rng.randrange(8):
        case 0:
            del holder[key]
        case 1:
            holder[key] = json.loads(json.dumps(other[other_key]))
        case 2 if isinstance(holder, list):
            holder.insert(key, old)
        case 2:
            holder[key] = [old] * rng.randrange(1, 4)
        case 3 | 4 if type(old) is int:
            holder[key] = rng.choice((old + 1, old - 1, old * 2, old // 2, old + 32, old + 64))
        case 3 | 4 | 5 if type(old) in (int, float, str):
            holder[key] = rng.choice([it for it in ODD if type(it) is type(old)])
        case _:
            holder[key] = rng.choice(ODD)
    return json.dumps(top).encode()


def _places(value):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from _places(value[key])
