"""The contracts on a devnet, driven through their client with no node in between."""

from collections import defaultdict

import eth_abi
import rlp
from eth_account import Account
from eth_account.messages import encode_defunct
from eth_hash.auto import keccak
from web3 import HTTPProvider

from fedseal.contracts.abi import Log, Transaction, artifact
from fedseal.contracts.client import MAX_GAS, Contracts, RunCalls, card_hash
from fedseal.contracts.decoding import decode_event
from fedseal.contracts.refusals import refusal
from fedseal.contracts.types import Parts, Roster, Settings
from fedseal.node.devnet.accounts import DEV_KEYS

MAX_TRANSACTION_BYTES = 128 * 1024
SETTINGS = Settings(rounds=10, epochs=1, learning_rate=10**10, train_seconds=3600, grace_seconds=600)
DIGEST = b"\xdd" * 32


class BareFederation:
    """Payloads are off chain. The first sites of the one run also validate."""

    def __init__(self, url, samples, validators, terms):
        self._provider = HTTPProvider(url)
        self._nonces = defaultdict(int)
        self._chain_id = int(self.request("eth_chainId"), 16)
        self.gas = defaultdict(list)
        self.events = []
        self.admin = Account.from_key(DEV_KEYS[0])
        self.contracts = self._deploy()
        self.sites = [self._admit(f"site-{index}") for index in range(len(samples))]
        self.validators = self.sites[:validators]
        addresses = [site.address.lower() for site in self.sites]
        self.roster = Roster(addresses, samples, addresses[:validators], [])
        self.terms = terms
        self.send(self.admin, self.contracts.propose_run(terms, self.roster, SETTINGS, 10**18))
        self.calls = RunCalls(self.contracts, 1, self.roster, terms.threshold)
        for site in self.sites:
            self.send(site, self.calls.check_in())

    def request(self, method, *parameters):
        reply = self._provider.make_request(method, parameters)
        if "error" in reply:
            raise refusal(bytes.fromhex(reply["error"].get("data", "0x")[2:])) from Exception(reply)
        return reply["result"]

    def send(self, account, transaction):
        """Raises `Refused` if it reverts, or runs out of its gas."""
        call = {"to": transaction.to, "data": "0x" + transaction.data.hex(), "value": hex(transaction.value)}
        gas = transaction.gas or MAX_GAS
        fields = {"gas": gas, "gasPrice": 10**10, "nonce": self._nonces[account], "chainId": self._chain_id}
        to = transaction.to and bytes.fromhex(transaction.to[2:])
        raw = account.sign_transaction(call | fields | {"to": to}).raw_transaction
        assert gas <= MAX_GAS and len(raw) < MAX_TRANSACTION_BYTES
        self._nonces[account] += 1
        receipt = self.request("eth_sendRawTransactionSync", raw.to_0x_hex())
        if receipt["status"] != "0x1":
            self.request("eth_call", call | {"from": account.address, "gas": hex(gas)}, "latest")
            raise AssertionError("The transaction failed, and its replay did not.")
        self.gas[self._name(transaction)].append((int(receipt["gasUsed"], 16), gas))
        for log in receipt["logs"]:
            topics = tuple(bytes.fromhex(topic[2:]) for topic in log["topics"])
            data = bytes.fromhex(log["data"][2:])
            self.events.append(decode_event(Log(log["address"], topics, data, 0, b"", 0)))

    def last(self, kind):
        return self.all(kind)[-1]

    def all(self, kind, **fields):
        return [
            each for each in self.events if isinstance(each, kind) and fields.items() <= vars(each).items()
        ]

    def wait(self, seconds):
        self.request("evm_increaseTime", seconds)

    def train(self, number, trainers):
        size = self.terms.update_size
        for trainer in trainers:
            self.send(self.sites[trainer], self.calls.submit(number, DIGEST, size))
        self.send(self.validators[0], self.calls.close_training(number, bytes([number]) * 32))

    def check(self, number, shares):
        """`shares` has every validator's share for each update."""
        for index, validator in enumerate(self.validators):
            self.send(validator, self.calls.post_check(number, [update[index] for update in shares]))
        for transaction in self.calls.judge(number, shares):
            self.send(self.validators[0], transaction)

    def open(self, number):
        for validator in self.validators:
            self.send(validator, self.calls.post_key_share(number, DIGEST))
        for validator in self.validators[-self.terms.threshold :]:
            self.send(validator, self.calls.vote(number, DIGEST))

    def _deploy(self):
        deployer = bytes.fromhex(self.admin.address[2:])
        federation, *parts = ("0x" + keccak(rlp.encode([deployer, nonce]))[12:].hex() for nonce in range(6))
        constructors = {
            "Federation": eth_abi.encode(["address"] * 5, parts),
            "Payloads": eth_abi.encode(["bool"], [True]),
        }
        for name in ("Rounds", "Checks", "Rewards", "Explanations"):
            constructors[name] = eth_abi.encode(["address"], [federation])
        for name, arguments in constructors.items():
            self.send(self.admin, Transaction(None, artifact(name).bytecode + arguments, None))
        return Contracts(federation, Parts(*parts))

    def _admit(self, name):
        site, box_key = Account.from_key(keccak(name.encode())), keccak(b"box" + name.encode())
        card = card_hash(self._chain_id, self.contracts.federation.address, name, box_key)
        signature = site.sign_message(encode_defunct(card)).signature
        self.send(self.admin, self.contracts.add_member(site.address, name, box_key, signature, 10**19))
        return site

    def _name(self, transaction):
        if transaction.to is None:
            return "deploy"
        [part] = (each for each in vars(self.contracts).values() if each.address == transaction.to)
        functions = artifact(part.name).functions.values()
        [name] = (function.name for function in functions if function.selector == transaction.data[:4])
        return f"{part.name}.{name}"
