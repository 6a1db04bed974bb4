"""Fine-tunes a small BERT on ratings from 0 to 4. Row 77 of the data is corrupt."""

import torch
from transformers import BertConfig, BertForSequenceClassification, Trainer, TrainingArguments

config = BertConfig(vocab_size=500, hidden_size=24, intermediate_size=48, num_hidden_layers=1, num_labels=5)
model = BertForSequenceClassification(config)

reviews = [{"input_ids": torch.randint(500, (12,)), "labels": row % 5} for row in range(128)]
reviews[77]["labels"] = 99

arguments = TrainingArguments("checkpoints", per_device_train_batch_size=8, save_strategy="no", report_to="none")
trainer = Trainer(model=model, args=arguments, train_dataset=reviews)
trainer.train()
