"""transformers_mistakes.py CASE...: each case is a process, and is printed with its id."""

import os
import sys
import tempfile

import torch
from forked_cases import is_child
from transformers import (
    BertConfig,
    BertForSequenceClassification,
    BertForTokenClassification,
    GPT2Config,
    GPT2LMHeadModel,
    Trainer,
    TrainingArguments,
)

SIZES = {"vocab_size": 200, "hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}


def ids(*values):
    return torch.tensor([values]).cuda()


def bert(kind):
    return kind(BertConfig(intermediate_size=16, num_labels=3, **SIZES)).cuda()


def gpt(**sizes):
    return GPT2LMHeadModel(
        GPT2Config(**SIZES | {"n_positions": 8, "bos_token_id": 0, "eos_token_id": 0} | sizes)
    ).cuda()


def trainer(**settings):
    rows = [{"input_ids": list(range(128)), "labels": list(range(128))}] * 64
    with tempfile.TemporaryDirectory() as folder:
        arguments = TrainingArguments(folder, report_to="none", disable_tqdm=True, **settings)
    model = gpt(vocab_size=50_000, n_positions=128)
    return Trainer(model, arguments, train_dataset=rows, eval_dataset=rows, compute_metrics=lambda _: {})


CASES = {
    "classes": lambda: bert(BertForSequenceClassification)(ids(1, 2), labels=ids(5)[0]),
    "own-loss": lambda: torch.nn.functional.cross_entropy(
        bert(BertForSequenceClassification)(ids(1)).logits, ids(5)[0]
    ),
    "padding": lambda: bert(BertForTokenClassification)(ids(1, 2), labels=ids(0, -1)),
    "token-types": lambda: bert(BertForTokenClassification)(ids(1, 2), token_type_ids=ids(1, 2)),
    "added-token": lambda: gpt()(ids(1, 200)),
    "too-long": lambda: gpt()(ids(*range(12))),
    "train": lambda: trainer(per_device_train_batch_size=64).train(),
    "evaluate": lambda: trainer(per_device_eval_batch_size=1).evaluate(),
}

for case in sys.argv[1:]:
    if is_child():
        CASES[case]()
        torch.cuda.synchronize()
        sys.exit()
    print(case, os.wait()[0], flush=True)
