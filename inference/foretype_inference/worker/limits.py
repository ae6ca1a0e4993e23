"""What a team's worker takes from its users."""

import time
from dataclasses import dataclass, replace

from foretype_inference.api import CHARACTERS_PER_TOKEN, MOST_NAMES, SNIPPET_SHARE, Request

CACHES = 16
MOST_OUTPUT_TOKENS = 1024
MOST_SNIPPETS = 128
_LONGEST_PATH = 512
_LONGEST_COMMENT = 16
_LONGEST_NAME = 200
_MOST_AVOIDED = 32
_BURST_SECONDS = 2


@dataclass(frozen=True)
class TeamLimits:
    queue: int = 64  # open requests, of all users together
    rate: int = 100  # messages a second from one user
    editors: int = 32  # of one user; the longest unused is forgotten
    users: int = 1024  # likewise

    @property
    def share(self) -> int:
        """The open requests of one user, who must not be able to fill the queue."""
        return max(1, self.queue // 4)


class Allowance:
    """A token bucket."""

    def __init__(self, rate: int) -> None:
        self._rate = rate
        self._left: float = rate * _BURST_SECONDS
        self._at = time.monotonic()

    def take(self) -> bool:
        before, self._at = self._at, time.monotonic()
        self._left = min(self._left + (self._at - before) * self._rate, self._rate * _BURST_SECONDS)
        if self._left < 1:
            return False
        self._left -= 1
        return True


def trimmed(request: Request, token_budget: int) -> Request:
    """Without what no prompt has room for. Everyone waits while the engine's thread encodes it."""
    longest = token_budget * CHARACTERS_PER_TOKEN * SNIPPET_SHARE
    room, snippets = 4 * longest, []
    for snippet in request.snippets[:MOST_SNIPPETS]:
        length = len(snippet.path) + len(snippet.text)
        if length <= min(longest, room):
            room -= length
            snippets.append(snippet)
    return replace(
        request,
        path=request.path[-_LONGEST_PATH:],
        comment=request.comment[:_LONGEST_COMMENT],
        max_tokens=min(request.max_tokens, MOST_OUTPUT_TOKENS),
        snippets=tuple(snippets),
        names=tuple(name[:_LONGEST_NAME] for name in request.names[:MOST_NAMES]),
        avoid=request.avoid and tuple(it[:_LONGEST_NAME] for it in request.avoid[:_MOST_AVOIDED]),
    )
