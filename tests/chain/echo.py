"""A contract that logs its calldata under its first word, or reverts with it if that starts with 0xff."""

import time

from fedseal.contracts.abi import Transaction
from fedseal.node.chain.endpoint import Endpoint
from fedseal.node.chain.rpc import Rpc
from fedseal.node.chain.sender import Sender
from fedseal.node.devnet.accounts import DEV_KEYS

CODE = bytes.fromhex(
    "601d80600b6000396000f3"  # return the 29 bytes that follow
    "366000600037"  # copy calldata to memory
    "6000358060001a60ff14601857"  # jump to the revert if its first byte is 0xff
    "366000a100"  # log it
    "5b366000fd"  # revert with it
)
REFUSED = b"\xff" + bytes(range(35))


def connect(url, patient=False, **settings):
    return Rpc(Endpoint(url=url, **settings), patient)


class Echo:
    def __init__(self, url):
        self.url, self.rpc = url, connect(url)
        self.sender = Sender(self.rpc, DEV_KEYS[0])
        [receipt] = Sender(self.rpc, DEV_KEYS[9]).send(Transaction(None, CODE, None))
        self.address = receipt.contract_address

    def say(self, *numbers):
        return [Transaction(self.address, number.to_bytes(32), 50_000) for number in numbers]

    def heard(self):
        return numbers(self.rpc.logs([self.address], 0, self.rpc.head()))

    def nonce(self, state="latest"):
        return int(self.rpc.request("eth_getTransactionCount", self.sender.address, state), 16)

    def mine(self, blocks=1):
        self.rpc.request("anvil_mine", blocks)

    def stop_mining(self):
        self.rpc.request("evm_setAutomine", False)


def numbers(logs):
    return [int.from_bytes(log.data) for log in logs]


def until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (outcome := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.01)
    return outcome
