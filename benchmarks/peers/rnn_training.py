"""Trains a gated recurrent network on one thread."""

import copy
import time
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import nn

from benchmarks.peers.rnn_cells import Network

BATCH = 64
PEAK_RATE = {"gru": 0.015, "fastgrnn": 0.01}
WEIGHT_DECAY = 0.05
LABEL_SMOOTHING = 0.05
# Length tells much about the letter, so strictly sorted batches would each hold few classes.
LENGTH_JITTER = 0.2


def train(
    cell: str,
    units: int,
    X: Sequence[np.ndarray],
    y: np.ndarray,
    split: Sequence[np.ndarray],
    seed: int,
    epochs: int,
) -> dict[str, Any]:
    """Keeps the epoch of the last third that is best on the validation part, by accuracy and then loss."""
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)  # vanishing gradients are otherwise very slow
    torch.manual_seed(seed)
    random = np.random.default_rng(seed)
    training, validation, test = split
    recordings = [torch.tensor(x, dtype=torch.float32) for x in X]
    lengths = np.array([len(x) for x in X])
    classes, codes = np.unique(y, return_inverse=True)
    targets = torch.tensor(codes)
    network = Network(cell, X[0].shape[1], units, len(classes), int(np.median(lengths[training])) // 2)
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=WEIGHT_DECAY, fused=True)
    batches = -(-len(training) // BATCH)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, PEAK_RATE[cell], epochs * batches, pct_start=0.1
    )

    @torch.inference_mode()
    def judge(part: np.ndarray) -> tuple[float, float]:
        part = part[np.argsort(lengths[part])]
        scores = torch.cat([network([recordings[i] for i in batch]) for batch in np.array_split(part, 4)])
        right = scores.argmax(1) == targets[part]
        return right.double().mean().item(), -nn.functional.cross_entropy(scores, targets[part]).item()

    start = time.process_time()
    best, best_epoch, weights = (0.0, -np.inf), 0, network.state_dict()
    for epoch in range(1, epochs + 1):
        jitter = random.uniform(1 - LENGTH_JITTER, 1 + LENGTH_JITTER, len(training))
        buckets = np.array_split(training[np.argsort(lengths[training] * jitter)], batches)
        for position in random.permutation(batches):
            batch = buckets[position]
            scores = network([recordings[i] for i in batch])
            optimiser.zero_grad()
            nn.functional.cross_entropy(scores, targets[batch], label_smoothing=LABEL_SMOOTHING).backward()
            nn.utils.clip_grad_norm_(network.parameters(), 1.0)
            optimiser.step()
            schedule.step()
        if epoch > epochs * 2 // 3 and (quality := judge(validation)) > best:
            best, best_epoch, weights = quality, epoch, copy.deepcopy(network.state_dict())
    seconds = time.process_time() - start
    network.load_state_dict(weights)
    return {
        "accuracy": judge(test)[0],
        "validation_accuracy": best[0],
        "best_epoch": best_epoch,
        "seconds": seconds,
        "parameters": sum(parameter.numel() for parameter in network.parameters()),
        **{f"weights.{name}": value.numpy() for name, value in weights.items()},
    }
