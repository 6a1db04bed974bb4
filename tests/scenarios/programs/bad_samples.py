"""bad_samples.py CASE...: training loops over a dataset in which sample 77 is corrupt."""

import sys
import tempfile

import torch
import torch.nn.functional as F
from forked_cases import run_each
from torch import nn
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import DataLoader, Dataset, IterableDataset, Subset, TensorDataset

BAD, VALUE, CLASSES, SIZE = 77, 9999, 10, 96


def label_of(index):
    return VALUE if index == BAD else index * index % CLASSES


class Rows(Dataset):
    def __len__(self):
        return SIZE

    def __getitem__(self, index):
        return torch.randn(4), label_of(index)


class Sentences(Rows):
    def __getitem__(self, index):
        tags = (torch.arange(3 + index % 5) + index) % CLASSES
        tags[2] = label_of(index)
        return tags


def head():
    torch.manual_seed(0)
    return nn.Linear(4, CLASSES).cuda()


def step(model, labels):
    F.cross_entropy(model(torch.randn(labels.numel(), 4).cuda()), labels.cuda().flatten()).backward()


def train(loader, labels_in=lambda batch: batch[1]):
    model = head()
    for batch in loader:
        step(model, labels_in(batch))


def shuffled(data=None, **options):
    return DataLoader(data or Rows(), 4, shuffle=True, generator=torch.Generator().manual_seed(1), **options)


def in_order():
    train(DataLoader(Rows(), 2))


def with_workers():
    train(shuffled(num_workers=2, pin_memory=True))


def in_a_second_epoch():
    order = list(range(8))
    loader = DataLoader(Rows(), 4, sampler=order, num_workers=1, persistent_workers=True)
    train(loader)
    order += [0, BAD]
    train(loader)


def in_a_subset():
    train(DataLoader(Subset(Rows(), range(70, 90)), 4))


def on_the_gpu():
    train(
        DataLoader(TensorDataset(torch.tensor([label_of(index) for index in range(SIZE)]).cuda()), 4),
        lambda batch: batch[0],
    )


def from_a_stream():
    class Stream(IterableDataset):
        def __iter__(self):
            return ((0, label_of(index)) for index in range(SIZE))

    train(DataLoader(Stream(), 4))


def fetched_ahead_around_an_evaluation():
    model, ahead = head(), []
    for _, labels in DataLoader(Rows(), 4):
        ahead.append(labels.cuda())
        for _, others in DataLoader(Subset(Rows(), range(8)), 4):
            step(model, others)
        if len(ahead) == 3:
            step(model, ahead.pop(0))


def resumed_among_equal_batches():
    model = head()
    batches = iter(DataLoader([VALUE] * SIZE, 1))
    for _ in range(BAD):
        next(batches)
    step(model, next(batches))


def longest_first(samples):
    return pad_sequence(sorted(samples, key=len, reverse=True), batch_first=True, padding_value=-100)


def sorted_by_its_collator():
    train(DataLoader(Sentences(), 4, collate_fn=longest_first), lambda batch: batch)


def sorted_in_workers():
    train(DataLoader(Sentences(), 4, collate_fn=longest_first, num_workers=1), lambda batch: batch)


def joined_in_workers_from_a_list():
    data = [Sentences()[index] for index in range(SIZE)]
    train(DataLoader(data, 4, collate_fn=torch.cat, num_workers=1), lambda batch: batch)


def shifted():
    data = [{"labels": Sentences()[index][:3]} for index in range(SIZE)]
    train(DataLoader(data, 4), lambda batch: batch["labels"].cuda()[:, 1:])


def changed_on_the_gpu():
    train(DataLoader(Rows(), 4), lambda batch: batch[1].cuda() // 2)


def with_no_loader():
    for number in range(31):
        masks = torch.zeros(4, 16, 16, dtype=torch.long)
        masks[2, 10, 7] = VALUE if number == 30 else 1
        F.cross_entropy(torch.randn(4, CLASSES, 16, 16).cuda(), masks.cuda()).item()


def with_an_unknown_pytorch():
    torch.__version__ = "3.0.0"
    in_order()


def under_accelerate():
    accelerator = accelerate.Accelerator()
    train(accelerator.prepare(DataLoader(Rows(), 4)), lambda batch: batch[1] // 2)


def under_the_trainer(accumulation=3, compute_loss=None):
    config = transformers.GPT2Config(n_layer=1, n_embd=8, n_head=1, vocab_size=CLASSES, bos_token_id=0, eos_token_id=0)
    data = [{"input_ids": [1, 2, 3, 4], "labels": [1, index % CLASSES, label_of(index), 4]} for index in range(SIZE)]
    with tempfile.TemporaryDirectory() as folder:
        arguments = transformers.TrainingArguments(
            folder,
            per_device_train_batch_size=8,
            gradient_accumulation_steps=accumulation,
            save_strategy="no",
            report_to="none",
            disable_tqdm=True,
        )
        model = transformers.GPT2LMHeadModel(config)
        transformers.Trainer(model, arguments, train_dataset=data, compute_loss_func=compute_loss).train()


def changed_under_the_trainer():
    under_the_trainer(1, lambda outputs, labels, **_: F.cross_entropy(outputs.logits.transpose(1, 2), labels // 2))


def finishing(case):
    return lambda: (case(), torch.cuda.synchronize())


if "under_the_trainer" in sys.argv:
    import accelerate
    import transformers
run_each({name: finishing(case) for name, case in globals().items()})
