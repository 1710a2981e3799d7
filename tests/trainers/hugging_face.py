import sys

import torch
from common import STEPS, report
from transformers import GPT2Config, GPT2LMHeadModel, Trainer, TrainingArguments, set_seed

set_seed(0)
model = GPT2LMHeadModel(GPT2Config(vocab_size=50, n_positions=16, n_embd=16, n_layer=1, n_head=2))
rows = [{"input_ids": row, "labels": row} for row in torch.randint(50, (32, 16))]
losses = []
model.register_forward_hook(lambda _module, _inputs, output: losses.append([output.loss.item()]))
arguments = TrainingArguments(sys.argv[1], max_steps=STEPS, use_cpu=True, report_to=[])
Trainer(model, arguments, train_dataset=rows).train()
report(model, losses)
