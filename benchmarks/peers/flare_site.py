"""What runs inside FLARE's job. An Executor avoids the fixed half-second sleeps of the Client API."""

import workload
from nvflare.apis.dxo import DXO, DataKind, MetaKey, from_shareable
from nvflare.apis.executor import Executor
from torch import nn


class Network(nn.Sequential):
    def __init__(self):
        super().__init__(
            *(nn.Conv2d(1, 16, 4), nn.MaxPool2d(3, 2), nn.ReLU()),
            *(nn.Conv2d(16, 32, 4), nn.MaxPool2d(3, 2), nn.ReLU()),
            *(nn.Flatten(), nn.Linear(512, 256), nn.ReLU(), nn.Linear(256, 10)),
        )


class NoiseExecutor(Executor):
    def execute(self, task_name, shareable, fl_ctx, abort_signal):
        received = from_shareable(shareable).data
        trained = dict(zip(received, workload.train(received.values()), strict=True))
        return DXO(DataKind.WEIGHTS, trained, {MetaKey.NUM_STEPS_CURRENT_ROUND: 1}).to_shareable()
