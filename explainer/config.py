"""The choices that a run or a job makes, importable without torch."""

from typing import Literal

Method = Literal["permutation", "kernel", "gradient", "exact"]

# "probability" is the softmax of the logits, or the sigmoid of a single one.
Link = Literal["probability", "identity"]
