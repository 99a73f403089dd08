"""CPU seconds that Flower's SecAgg+ mod takes to mask and serialise one update, as JSON.

flower_masking.py PARAMETERS

Three sites go through all four stages in this process. A mask's cost grows with a site's neighbours, so
three is Flower's best case.
"""

import copy
import json
import logging
import sys
import time

import numpy as np
import workload
from flwr.app import ConfigRecord, Context, RecordDict
from flwr.client import NumPyClient
from flwr.client.mod import secaggplus_mod
from flwr.clientapp import ClientApp
from flwr.common import ndarrays_to_parameters
from flwr.common.serde import message_from_proto, message_to_proto
from flwr.compat.common.recorddict_compat import parameters_to_arrayrecord
from flwr.server import LegacyContext
from flwr.server.compat.grid_client_proxy import GridClientProxy
from flwr.server.strategy import FedAvg
from flwr.server.workflow import SecAggPlusWorkflow
from flwr.server.workflow.constant import MAIN_CONFIGS_RECORD, MAIN_PARAMS_RECORD, Key
from flwr.supercore.task_identity import TaskIdentity

SITES = (101, 102, 103)


class Site(NumPyClient):
    def __init__(self, update):
        self.update = update

    def fit(self, parameters, config):
        return list(self.update), 1000, {}


class DirectGrid:
    """Hands each message straight to its site, and adds up what the sites spend."""

    def __init__(self, update):
        self.app = ClientApp(client_fn=lambda context: Site(update).to_client(), mods=[secaggplus_mod])
        self.contexts = {site: Context(1, site, {}, RecordDict(), {}) for site in SITES}
        self.seconds, self.bytes = 0.0, 0

    def send_and_receive(self, messages, timeout=None):
        return [self.deliver(message) for message in messages]

    def deliver(self, message):
        vars(message.metadata)["_message_id"] = "benchmark"
        message = copy.deepcopy(message)  # the sites' messages share their content, and the mod consumes it
        start = time.process_time()
        reply = message_to_proto(self.app(message, self.contexts[message.metadata.dst_node_id]))
        self.seconds += time.process_time() - start
        self.bytes += reply.ByteSize()
        return message_from_proto(reply)


def main(parameters: int) -> None:
    logging.disable()
    TaskIdentity.run_id = TaskIdentity.node_id = TaskIdentity.task_id = 1
    update = workload.weights(parameters)
    grid, server = DirectGrid(update), LegacyContext(Context(1, 1, {}, RecordDict(), {}), strategy=FedAvg())
    server.state[MAIN_CONFIGS_RECORD] = ConfigRecord({Key.CURRENT_ROUND: 1})
    server.state[MAIN_PARAMS_RECORD] = parameters_to_arrayrecord(ndarrays_to_parameters([np.zeros(1)]), True)
    for site in SITES:
        server.client_manager.register(GridClientProxy(site, grid, 1))

    SecAggPlusWorkflow(num_shares=len(SITES), reconstruction_threshold=2)(grid, server)

    opened = server.state[MAIN_PARAMS_RECORD].to_numpy_ndarrays()
    if not np.allclose(opened[0], update[0], rtol=0, atol=1e-4):
        raise SystemExit("Flower's masked sum didn't open to the update.")
    seconds, size = grid.seconds / len(SITES), grid.bytes / len(SITES)
    print(json.dumps({"cpu_seconds": seconds, "bytes_per_parameter": size / parameters}))


if __name__ == "__main__":
    main(int(sys.argv[1]))
