"""`foretype perplexity`: how well the model predicts a file."""

import json
import sys
from argparse import ArgumentParser, Namespace
from contextlib import closing
from dataclasses import asdict
from pathlib import Path

from foretype_inference.api import State
from foretype_lsp.cli.options import add_common_flags, settings_from
from foretype_lsp.text_files import read_text


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", type=Path)
    parser.add_argument(
        "--slide",
        action="store_true",
        help="read the whole file through the sliding cache, not in separate contexts",
    )
    parser.add_argument("--json", action="store_true", help="print the result as JSON")
    add_common_flags(parser)
    parser.set_defaults(run=run)


def run(args: Namespace) -> int:
    options, text = settings_from(args).model_options(), read_text(args.file)

    from foretype_inference.engine.engine import load_parts
    from foretype_instruments.perplexity import perplexity
    from foretype_lsp.progress import LoadingBar

    with closing(LoadingBar()) as bar:
        loaded, tokenizer, family = load_parts(options, bar)
        bar.close()
        for note in loaded.notes:
            print(note, file=sys.stderr)
        score = perplexity(
            loaded.model,
            tokenizer.encode(text),
            loaded.limits,
            family.bos_ids(tokenizer),
            args.slide,
            lambda fraction: bar(State("loading", "Scoring", fraction)),
        )
    if args.json:
        ran = {"model": loaded.located.name, "kernels": loaded.kernels, "weights": loaded.weights}
        print(json.dumps({**asdict(score), "context": loaded.limits.context, **ran}))
    else:
        print(f"Perplexity {score.perplexity:.4f} over {score.tokens:,} tokens")
    return 0
