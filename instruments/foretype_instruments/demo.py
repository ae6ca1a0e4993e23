"""Type into the middle of a file through the real server, and show each suggestion and its time.

Run as `python -m foretype_instruments.demo`. Any flags go to `foretype serve`.
"""

import asyncio
import sys
import time
from argparse import ArgumentParser
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from foretype_inference.api import ForetypeError
from foretype_instruments.client import SERVE, EditorClient
from foretype_lsp.progress import LoadingBar

SAMPLE = '''\
"""A shop's stock."""

from dataclasses import dataclass


@dataclass
class Item:
    name: str
    price: float
    quantity: int


def total_value(items: list[Item]) -> float:
    return sum(item.price * item.quantity for item in items)

'''
# The rest of the file. Only this tells what the last function is to be called.
BELOW = """

if __name__ == "__main__":
    stock = [Item("pen", 1.5, 10), Item("ink", 4.0, 0)]
    print(total_quantity(stock), in_stock(stock), cheapest_item(stock))
"""
# What the typist writes. At each ▮ they stop, and accept what is offered.
TYPING = """
def total_quantity(items: list[Item]) -> int:
    return sum(▮


def in_stock(items: list[Item]) -> list[Item]:
    return [item ▮


def che▮
"""


async def demo(command: Sequence[str]) -> None:
    with closing(LoadingBar()) as bar:
        editor = EditorClient(on_state=bar)
        async with editor.running(command):
            print("Starting the server. A model's first run downloads it.", flush=True)
            print(f"Ready: {(await editor.ready())['message']}\n")
            await _type(editor, Path("stock.py").absolute().as_uri())


async def _type(editor: EditorClient, uri: str) -> None:
    editor.open(uri, SAMPLE + BELOW)
    print(SAMPLE, end="")
    ghost = "\x1b[2;3m«{}»\x1b[0m" if sys.stdout.isatty() else "«{}»"
    row = SAMPLE.count("\n")
    for line in TYPING.splitlines():
        typed, pause, _ = line.partition("▮")
        for column, character in enumerate(typed):
            editor.edit(uri, character, (row, column))
        suggestion, shown = "", typed
        if pause:
            start = time.perf_counter()
            suggestion = await editor.suggestion(uri, (row, len(typed)), invoked=True)
            elapsed = (time.perf_counter() - start) * 1000
            gap = " " * max(0, 72 - len((typed + suggestion).rpartition("\n")[2]))
            shown += f"{ghost.format(suggestion)}{gap} {elapsed:5.0f} ms"
        print(shown, flush=True)
        editor.edit(uri, suggestion + "\n", (row, len(typed)))
        row += 1 + suggestion.count("\n")
    print(BELOW, end="")
    print("\nThe text in «marks» came from the model, in the time beside it.")


def main() -> None:
    _, flags = ArgumentParser(description=__doc__).parse_known_args()
    try:
        asyncio.run(demo([*SERVE, *flags]))
    except ForetypeError as error:
        sys.exit(f"foretype: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
