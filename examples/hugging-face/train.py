"""A tiny GPT-2 under the Hugging Face Trainer."""

import sys

import torch
from transformers import GPT2Config, GPT2LMHeadModel, Trainer, TrainingArguments, set_seed

set_seed(0)
model = GPT2LMHeadModel(GPT2Config(vocab_size=64, n_positions=16, n_embd=32, n_layer=1, n_head=2))
rows = [{"input_ids": row, "labels": row} for row in torch.randint(64, (96, 16))]
arguments = TrainingArguments(
    sys.argv[1], max_steps=10, logging_steps=1, eval_strategy="steps", eval_steps=5, save_steps=5, report_to=[]
)
Trainer(model, arguments, train_dataset=rows[16:], eval_dataset=rows[:16]).train()
