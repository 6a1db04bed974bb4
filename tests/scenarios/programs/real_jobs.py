"""real_jobs.py JOB [bad]: small jobs as users write them. With `bad`, each makes a mistake that faults on a GPU.

The line that a diagnosis should name ends in a comment with an arrow and the job's name.
"""

import os
import sys
import tempfile
from datetime import timedelta

import torch
import torch.distributed as dist
import torch.nn.functional as F
from torch import nn

BAD = "bad" in sys.argv[2:]
CLASSES = 3
BAD_STEP = 3


def labels_of(step, bad=BAD):
    return torch.tensor([0, 1, CLASSES if bad and step == BAD_STEP else 2, 1])


def trainer():
    from transformers import BertConfig, BertForSequenceClassification, Trainer, TrainingArguments

    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 1, "num_attention_heads": 2}
    model = BertForSequenceClassification(BertConfig(vocab_size=500, num_labels=CLASSES, **sizes))
    labels = torch.cat([labels_of(step) for step in range(6)]).tolist()
    data = [{"input_ids": torch.randint(500, (12,)), "labels": label} for label in labels]
    with tempfile.TemporaryDirectory() as folder:
        arguments = TrainingArguments(
            folder,
            per_device_train_batch_size=4,
            num_train_epochs=1,
            train_sampling_strategy="sequential",
            save_strategy="no",
            report_to="none",
        )
        Trainer(model=model, args=arguments, train_dataset=data).train()  # <- trainer


def generate():
    from transformers import GPT2Config, GPT2LMHeadModel

    config = GPT2Config(n_layer=1, n_embd=32, n_head=2, n_positions=32)
    model = GPT2LMHeadModel(config).cuda().eval()
    ids = torch.randint(1000, (1, 40 if BAD else 8)).cuda()
    prompt = {"input_ids": ids, "attention_mask": torch.ones_like(ids), "pad_token_id": config.eos_token_id}
    for do_sample in (False, True):
        tokens = model.generate(**prompt, do_sample=do_sample, max_new_tokens=5)  # <- generate
        print(tokens[0].tolist())


class Tagger(nn.Module):
    def __init__(self):
        super().__init__()
        self.words = nn.Embedding(100, 16)
        self.tags = nn.Linear(16, CLASSES)

    def forward(self, ids):
        vectors = self.words(ids)  # <- compiled
        return self.tags(vectors)


def compiled():
    model = torch.compile(Tagger().cuda())
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for step in range(5):
        ids = torch.tensor([5, 17, 100 if BAD and step == BAD_STEP else 99, 42]).cuda()
        loss = F.cross_entropy(model(ids), labels_of(step, bad=False).cuda())
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        print(loss.item())


def ddp():
    torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    dist.init_process_group("nccl", timeout=timedelta(seconds=10) if "uneven" in sys.argv else None)
    is_last = dist.get_rank() == dist.get_world_size() - 1
    model = nn.Sequential(nn.Linear(16, 32), nn.ReLU(), nn.Linear(32, CLASSES))
    model = nn.parallel.DistributedDataParallel(model.cuda())
    optimizer = torch.optim.AdamW(model.parameters())
    for step in range(7 if "uneven" in sys.argv and is_last else 6):
        inputs, labels = torch.randn(4, 16).cuda(), labels_of(step, bad=BAD and is_last).cuda()
        loss = F.cross_entropy(model(inputs), labels)  # <- ddp
        loss.backward()  # <- all-reduce
        optimizer.step()
        optimizer.zero_grad()
        print(loss.item())
    dist.barrier()
    dist.destroy_process_group()


def convolution():
    features = [nn.Conv2d(3, 8, 3, padding=1), nn.BatchNorm2d(8), nn.ReLU(), nn.MaxPool2d(2)]
    model = nn.Sequential(*features, nn.Flatten(), nn.Linear(8 * 8 * 8, CLASSES)).cuda()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
    for step in range(6):
        images, labels = torch.randn(4, 3, 16, 16).cuda(), labels_of(step).cuda()
        loss = F.cross_entropy(model(images), labels)  # <- convolution
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        print(loss.item())


JOBS = {"trainer": trainer, "generate": generate, "compile": compiled, "ddp": ddp, "convolution": convolution}

if __name__ == "__main__":
    JOBS[sys.argv[1]]()
    print("done")
