"""Teach a tiny GPT-2 to count, under the Hugging Face Trainer."""

import sys

import torch
from transformers import GPT2Config, GPT2LMHeadModel, Trainer, TrainingArguments

config = GPT2Config(vocab_size=64, n_positions=16, n_embd=32, n_layer=1, n_head=2, bos_token_id=0, eos_token_id=0)
model = GPT2LMHeadModel(config)

sequences = [(start + torch.arange(16)) % 64 for start in range(64)]
dataset = [{"input_ids": ids, "labels": ids} for ids in sequences]

arguments = TrainingArguments(
    output_dir=sys.argv[1],
    seed=42,
    max_steps=6,
    learning_rate=1e-3,
    logging_steps=1,
    save_strategy="no",
    report_to=[],
)
trainer = Trainer(model, arguments, train_dataset=dataset)
trainer.train()
