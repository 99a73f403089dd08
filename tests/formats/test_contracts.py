"""A federation that was deployed with a release must stay one that `approve` accepts."""

from hashlib import sha256

from fedseal.contracts.abi import artifact
from fedseal.node.chain.provenance import creations

PROTOCOL_1 = {
    "Federation": "425adfb15bdca7bfb290b2c12d8533ecf0c3030da423aae0826235d3ee435aab",
    "Payloads": "5752dc4216e39848412d183719febfa2622abd541cc00170730e3a72bb6b2d5c",
    "Rounds": "a6dea081d30930409960544d0bc54f68c25456862a9f3578046766c98a6006dd",
    "Checks": "e6ff7c9f22db938b6870bddd1f2c76c1a6feff21e930df234b9e1b340500fa48",
    "Rewards": "585c9b606cac50f4c76425cbdf554ff5065ab5e75c6b460625abc984c727e597",
    "Explanations": "5dbedf95258fdc37c9320ebd3679119a16e6cbdd6d6b58281b2d35afa8054f5d",
}


def test_the_released_bytecode_is_what_counts_as_genuine():
    names = [each.name for each in creations("0x" + "11" * 20, 0, off_chain=False)]
    assert {name: sha256(artifact(name).bytecode).hexdigest() for name in names} == PROTOCOL_1
