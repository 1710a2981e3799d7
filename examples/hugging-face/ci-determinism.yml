tests:
  trainer:
    run: python train.py {out}
    # The last checkpoint's trainer_state.json adds the evaluation loss to what the probe records.
    metrics: {from: trainer-state}
