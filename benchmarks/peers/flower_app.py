"""The app that Flower runs: FedAvg under SecAgg+, which only its older strategy API offers."""

import workload
from flwr.client import NumPyClient
from flwr.client.mod import secaggplus_mod
from flwr.clientapp import ClientApp
from flwr.common import ndarrays_to_parameters
from flwr.server import LegacyContext, ServerConfig
from flwr.server.strategy import FedAvg
from flwr.server.workflow import DefaultWorkflow, SecAggPlusWorkflow
from flwr.serverapp import ServerApp

ROWS = 1000  # SecAgg+'s default max_weight, at which it is most precise


class Site(NumPyClient):
    def fit(self, parameters, config):
        return workload.train(parameters), ROWS, {}


client = ClientApp(client_fn=lambda context: Site().to_client(), mods=[secaggplus_mod])
server = ServerApp()


@server.main()
def federate(grid, context):
    sites, rounds = context.run_config["sites"], context.run_config["rounds"]
    strategy = FedAvg(
        fraction_evaluate=0,
        min_fit_clients=sites,
        min_available_clients=sites,
        initial_parameters=ndarrays_to_parameters(workload.weights()),
        # Called before the first round, and after each.
        evaluate_fn=lambda *_: workload.note("rounds", b"round\n"),
    )
    workflow = DefaultWorkflow(fit_workflow=SecAggPlusWorkflow(num_shares=3, reconstruction_threshold=2))
    workflow(grid, LegacyContext(context, ServerConfig(num_rounds=rounds), strategy))
