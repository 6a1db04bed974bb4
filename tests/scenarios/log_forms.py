"""The forms in which people have logs. Each takes text and a source of randomness, and keeps the meaning."""

import csv
import gzip
import html
import io
import json
import re
import textwrap


def numbered(*kinds):
    return [kind.format(n=number) + "\n" for kind in kinds for number in range(0, 8192, 3)]


PROGRESS = numbered(
    "epoch 3 step {n} loss=0.{n} lr=3e-4 device=cuda:0", "{{'loss': 1.{n}, 'grad_norm': 0.5, 'epoch': 0.2}}"
)
NOISE = numbered(
    "n1:{n}:{n} [0] NCCL INFO Channel 00/02 : 0 1",
    "INFO saving checkpoint to /data/run/step_{n} (café, 模型)",
    "FutureWarning: `torch.cuda.amp.autocast(args...)` is deprecated.",
)
PREFIXES = [
    "[rank3]: ",
    "\x1b[36m(RayTrainWorker pid=4211, ip=10.0.0.7)\x1b[0m ",
    "2026-03-01T14:15:02.123456789Z ",
    "Mar 01 14:15:02 node7 train[88]: ",
    " 3: ",
    "[1,3]<stderr>:",
    "trainer-1  | ",
    "ERROR 03-01 14:15:02 [core.py:340] ",
    "> > ",
]


def each_line(text, change):
    return "".join(change(line) + "\n" for line in text.splitlines())


def noise(text, random):
    """Progress after an error would mean that it was survived, so that comes only before."""

    def lines(stock, most):
        return "".join(random.choices(stock, k=random.randint(0, most)))

    return lines(NOISE + PROGRESS, 3000) + each_line(text, lambda line: lines(NOISE, 1) + line) + lines(NOISE, 3000)


def prefixes(text, random):
    prefix = random.choice(PREFIXES)
    return each_line(text, lambda line: prefix + line)


def colours(text, random):
    return re.sub(r"\w+", lambda word: f"\x1b[1;{random.randint(31, 36)}m{word[0]}\x1b[0m", text)


def progress_bars(text, random):
    return each_line(text, lambda line: "\r 12%|█▏   | 12/100 [00:03<00:22, 3.90it/s]" * random.randint(0, 2) + line)


def quoted_mail(text, random):
    def fold(line):
        return "\n".join(
            "> " + part for part in textwrap.wrap(line, 72, break_long_words=False, break_on_hyphens=False)
        )

    return "On Monday, someone wrote:\n" + each_line(text, fold)


def container(text, random):
    def record(line):
        entry = {"log": line + "\n", "stream": "stderr", "time": "2026-03-01T14:15:02.5Z"}
        return json.dumps(entry, separators=(",", ":")).replace("<", "\\u003c").replace("&", "\\u0026")

    return each_line(text, record)


def notebook(text, random):
    code = ["# an illegal memory access was encountered here last week\n", "train()"]
    output = {"name": "stderr", "output_type": "stream", "text": text.splitlines(keepends=True)}
    cells = [{"cell_type": "code", "outputs": [output], "source": code}, {"cell_type": "markdown", "source": code}]
    return json.dumps({"cells": cells, "nbformat": 4}, indent=random.choice([None, 1]))


def table(text, **style):
    file = io.StringIO()
    rows = [("2026-03-01 14:15:02.500", line, "worker-0") for line in text.splitlines()]
    csv.writer(file, **style).writerows([("@timestamp", "@message", "pod"), *rows])
    return file.getvalue()


# What is done to a whole file as it is saved.
SAVED = {
    "wrapped at words": lambda text: each_line(text, lambda line: textwrap.fill(line, 80)),
    "wrapped within words": lambda text: each_line(text, lambda line: re.sub(r"(.{80})(?=.)", "\\1\n", line)),
    "markdown": lambda text: re.sub(r"([_*\[\]])", r"\\\1", text),
    "csv": table,
    "csv, all quoted": lambda text: table(text, quoting=csv.QUOTE_ALL),
    "srun -l": lambda text: each_line(text, lambda line: " 3: " + line),
}
REWRITES = {
    "noise": noise,
    "prefixes": prefixes,
    "colours": colours,
    "progress bars": progress_bars,
    "quoted mail": quoted_mail,
    "no newlines": lambda text, random: text.replace("\n", " "),
    "no backticks": lambda text, random: text.replace("`", ""),
    "html": lambda text, random: html.escape(text).replace("  ", "&nbsp; "),
    "container": container,
    "notebook": notebook,
}
ENCODINGS = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "utf-8 with a mark": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 without a mark": lambda text: text.encode("utf-16-be"),
    "latin-1": lambda text: text.encode("latin-1", "replace"),
    "gzip": lambda text: gzip.compress(text.encode(), 1),
}
