"""Where the recorded evidence points. A lead is not a confirmed cause, and never changes a verdict."""

from ci_determinism.model.result import Comparison, Difference

_MOVED_FIRST = {
    "batch": "the batch, which points at the data or its order",
    "gradients": "the gradients, which points at the backward pass or gradient clipping",
    "parameters": "the parameters, which points at the optimizer or its settings",
}
_GENERATORS = {"rng.torch": "torch's", "rng.cuda": "CUDA's", "rng.python": "Python's", "rng.numpy": "NumPy's"}


def for_repeat(comparison: Comparison) -> str | None:
    if (first := comparison.first) is None:
        return None
    evidence = {each.signal: each for each in comparison.evidence}
    # A signal that does not gate may have differed earlier.
    earlier = [each for name, each in evidence.items() if name in ("loss", "gradients", "parameters")]
    first = min([first, *earlier], key=lambda each: each.step)
    if first.step == 0 and first.signal == "parameters":
        return "The initial parameters differ. Look for a model that is built before the seed is set, or with no seed."
    if "batch" in evidence and evidence["batch"].step <= first.step:
        return (
            f"The batches differ from step {evidence['batch'].step}. "
            "Look for unseeded shuffling or augmentation, or an order taken from a set."
        )
    return _lead_within_step(first, evidence)


def _lead_within_step(first: Difference, evidence: dict[str, Difference]) -> str | None:
    if first.signal == "gradients":
        return (
            f"The gradients are the first to differ at step {first.step}. Look for a racy operator in the backward "
            "pass, such as indexing or an atomic add; `deterministic: true` replaces the known ones."
        )
    if first.signal == "parameters":
        return f"The parameters are the first to differ at step {first.step}. Look at the optimizer and its schedule."
    for name, owner in _GENERATORS.items():
        # Most scripts leave Python's and NumPy's generators unseeded and unused, so they differ from the start.
        if (
            name in evidence
            and evidence[name].step == first.step
            and (first.step > 1 or name in ("rng.torch", "rng.cuda"))
        ):
            return f"The state of {owner} global generator first differs at that step too. Look for a missing seed."
    return None


def for_drift(comparison: Comparison) -> str | None:
    """What the golden's fingerprints say moved before the loss did."""
    if (first := comparison.first) is None:
        return None
    for moved in sorted(
        (*comparison.evidence, first), key=lambda each: (each.step, each.signal != "batch", each is not first)
    ):
        if moved.step == 0 and moved.signal == "parameters":
            return "The initial parameters changed."
        if moved.signal in _MOVED_FIRST:
            return f"The first thing to move, at step {moved.step}, is {_MOVED_FIRST[moved.signal]}."
        if moved is first:
            break
    rows = comparison.step_map.rows if comparison.step_map else ()
    if first.signal == "loss" and None not in first.values and any(row.signal == "parameters" for row in rows):
        batches = "the batches and " * any(row.signal == "batch" for row in rows)
        return (
            f"The first thing to move, at step {first.step}, is the forward pass: {batches}the weights are as before."
        )
    return None
