"""The estimate of a round's gas, against what the nodes of a real run spend."""

from collections import Counter

from support.models import THREE_CLASSES, blobs, model_code

from fedseal.node.config.run import RunConfig
from fedseal.node.simulation.federation import launch
from fedseal.node.simulation.plan import make_plan
from fedseal.node.simulation.watch import ended_rounds
from fedseal.node.site.gas import gas_per_round, rounds_of_gas

ROUNDS = 3  # each of the three validators publishes one model
WIDE = model_code("nn.Linear(4, 2000)", "nn.ReLU()", "nn.Linear(2000, 3)")


def test_the_estimate_is_close_to_a_measured_run(tmp_path):
    (tmp_path / "model.py").write_text(WIDE)
    schema = {"kind": "array", "shape": [4], "classes": THREE_CLASSES.classes}
    config = RunConfig.model_validate(
        {
            "schema": schema,
            "model": {"code": tmp_path / "model.py"},
            "training": {"rounds": ROUNDS, "learning_rate": 0.001},
            "deadlines": {"grace": 600},  # nobody takes a slow validator's turn
        }
    )
    with launch(make_plan(config, {f"site-{seed}": blobs(60, seed=seed) for seed in range(4)})) as simulation:
        list(ended_rounds(simulation))
        link, run, spent = simulation.link, simulation.run, Counter()
        for block in range(link.rpc.head() + 1):
            for receipt in link.rpc.request("eth_getBlockReceipts", hex(block)):
                spent[receipt["from"]] += int(receipt["gasUsed"], 16)

        [trainer], validators = set(run.roster.trainers) - set(run.roster.validators), run.roster.validators
        for accounts in ([trainer], validators):
            estimate = ROUNDS * sum(gas_per_round(run, account, over_calldata=True) for account in accounts)
            ratio = estimate / sum(spent[account] for account in accounts)
            print(f"estimate over measured: {ratio:.3f}")
            assert 0.97 < ratio < 1.2

        simulation.processes.kill()
        price = gas_per_round(run, trainer, over_calldata=True) * link.rpc.gas_price()
        for balance, rounds in ((0, 0), (11 * price + price // 2, 10)):
            link.rpc.request("anvil_setBalance", trainer, hex(balance))
            assert rounds_of_gas(link, run, trainer) == rounds
        assert rounds_of_gas(link, run, simulation.admin.account) is None
