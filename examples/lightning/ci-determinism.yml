tests:
  lightning:
    run: python train.py {out}
    metrics: {from: csv, names: [train_loss_step, val_loss]}
