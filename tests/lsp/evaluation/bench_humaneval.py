"""HumanEval single-line infilling: Foretype, and Granite in transformers with IBM's prompt.

python tests/lsp/evaluation/bench_humaneval.py HumanEval-SingleLineInfilling.jsonl.gz
"""

import asyncio
import gzip
import json
import sys
from dataclasses import replace
from pathlib import Path

import torch
from tqdm import tqdm
from transformers import AutoModelForCausalLM, AutoTokenizer

from foretype_inference.model.presets import PRESETS
from foretype_instruments.evaluation.humaneval import read_humaneval
from foretype_instruments.evaluation.scores import mark, mean, share
from foretype_lsp.cli.backends import for_command
from foretype_lsp.completion.completer import Completer
from foretype_lsp.settings import Settings

SETTINGS = Settings(model="granite-350m", weights="int8", token_budget=512, threads=1)
MOST_TOKENS = 96


async def ours(file):
    backend, exact = for_command(SETTINGS, lambda state: None), {}
    for hole in tqdm(read_humaneval(file, split="all", seed=0)):
        cursor = replace(hole.cursor, invoked=True)
        suggestion = await Completer(backend, SETTINGS).complete(cursor)
        exact[hole.name] = mark(hole, suggestion.text, "").exact_match
    await backend.close()
    return exact


def theirs(file):
    hub_id = PRESETS[SETTINGS.model].hub_id
    tokenizer = AutoTokenizer.from_pretrained(hub_id)
    model = AutoModelForCausalLM.from_pretrained(hub_id, dtype=torch.bfloat16)
    with gzip.open(file, "rt") as rows:
        tasks = list(map(json.loads, rows))
    return {task["task_id"]: writes_the_line(model, tokenizer, task) for task in tqdm(tasks)}


@torch.no_grad()
def writes_the_line(model, tokenizer, task):
    """By greedy decoding. Foretype's cursor is past the indentation, so that is not compared."""
    text = f"<|fim_prefix|>{task['prompt']}<|fim_suffix|>{task['suffix']}<|fim_middle|>"
    prompt = tokenizer.apply_chat_template(
        [{"role": "user", "content": text}], tokenize=False, add_generation_prompt=True
    )
    truth = task["canonical_solution"]
    ids, guess = (tokenizer(it, add_special_tokens=False).input_ids for it in (prompt, truth))
    written = []
    while True:
        # One pass checks all the true tokens, as if they had been written one at a time.
        logits = model(torch.tensor([ids + written + guess]), logits_to_keep=len(guess) + 1).logits
        for token, guessed in zip(logits[0].argmax(-1).tolist(), [*guess, None], strict=True):
            written.append(token)
            if token != guessed:
                break
        line, line_break, _ = tokenizer.decode(written, skip_special_tokens=True).partition("\n")
        has_ended = line_break or tokenizer.eos_token_id in written or len(written) > MOST_TOKENS
        if has_ended or not truth.strip().startswith(line.strip()):
            return line.strip() == truth.strip()
        guess = []


if __name__ == "__main__":
    torch.set_num_threads(1)
    file = Path(sys.argv[1])
    first, second = asyncio.run(ours(file)), theirs(file)
    print("Foretype:", share(first.values()))
    print("transformers:", share(second[name] for name in first))
    print("Task by task:", mean([first[name] - second[name] for name in first], least=-1))
