"""Deploys a federation's contracts."""

from ...contracts.abi import Transaction, artifact
from ..chain.deployment import deploy
from ..chain.endpoint import origin
from ..chain.follower import read_header
from ..chain.kind import is_devnet, mines_on_demand
from ..chain.provenance import creations
from ..chain.rpc import Rpc
from ..chain.sender import Sender
from ..config.federation import WEI_PER_ETHER, FederationConfig, Invite
from ..devnet.accounts import DEV_KEYS
from ..errors import ChainError, ConfigError
from ..site.keystore import Identity

DEFAULT_CONFIRMATIONS = 2
DEVNET_ALLOWANCE = 2_000 * WEI_PER_ETHER


def deploy_federation(config: FederationConfig, admin: Identity) -> Invite:
    rpc = Rpc(config.rpc, patient=False)
    confirmations = config.confirmations
    if confirmations is None:
        confirmations = 0 if mines_on_demand(rpc) else DEFAULT_CONFIRMATIONS
    if confirmations and mines_on_demand(rpc):
        raise ConfigError(
            "This chain mines only when it gets a transaction, so confirmations would never come. "
            "Remove `confirmations` from federation.toml, or start the devnet with --block-time."
        )
    if is_devnet(rpc) and rpc.balance(admin.account) == 0:
        _fund_from_devnet(rpc, admin.account)

    sender = Sender(rpc, admin.private_key)
    nonce = int(rpc.request("eth_getTransactionCount", admin.account, "pending"), 16)
    plan = creations(admin.account, nonce, off_chain=config.s3 is not None)
    blocks = []
    for name, address, _, argument in plan:
        receipt = deploy(sender, artifact(name).abi, artifact(name).bytecode, argument)
        if receipt.contract_address != address:
            raise ChainError(
                "The admin's key sent another transaction meanwhile. Deploy again, with it at rest."
            )
        blocks.append(receipt.block)

    while rpc.head() < blocks[-1] + confirmations:
        rpc.patience.pause(0.5)
    return Invite(
        version=1,
        rpc=config.public_rpc or origin(config.rpc.url),
        chain_id=rpc.chain_id,
        federation=plan[0].address,
        first_block=blocks[0],
        first_block_hash=read_header(rpc, hex(blocks[0])).hash.hex(),
        confirmations=confirmations,
        s3=config.s3,
    )


def _fund_from_devnet(rpc: Rpc, account: str) -> None:
    faucet = max((Sender(rpc, key) for key in DEV_KEYS), key=lambda sender: rpc.balance(sender.address))
    faucet.send(Transaction(account, b"", None, min(DEVNET_ALLOWANCE, rpc.balance(faucet.address) // 2)))
