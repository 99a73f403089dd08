"""CPU seconds that FLARE's own filter takes to encrypt and serialise one update, as JSON.

flare_encryption.py PARAMETERS
"""

import json
import logging
import sys
import time

import numpy as np
import tenseal
import workload
from nvflare.apis.dxo import DXO, DataKind, MetaKey, from_shareable
from nvflare.apis.fl_context import FLContext
from nvflare.apis.utils.decomposers import flare_decomposers
from nvflare.app_opt.he.model_encryptor import HEModelEncryptor
from nvflare.fuel.utils import fobs
from nvflare.lighter.impl.he import HEBuilder


def main(parameters: int) -> None:
    logging.disable()
    flare_decomposers.register()
    builder, encryptor, context = HEBuilder(), HEModelEncryptor(), FLContext()
    builder.initialize(None, None)
    context.set_peer_context(FLContext())
    keys = tenseal.context_from(builder.get_serialized_context(is_client=True), n_threads=1)
    encryptor.tenseal_context, encryptor.encrypt_layers = keys, [True]  # as a job's start sets them
    tensors = {str(index): tensor for index, tensor in enumerate(workload.weights(parameters))}
    update = DXO(DataKind.WEIGHTS, dict(tensors), {MetaKey.NUM_STEPS_CURRENT_ROUND: 1}).to_shareable()

    start = time.process_time()
    encrypted = encryptor.process(update, context)
    message = fobs.dumps(encrypted)
    seconds = time.process_time() - start

    opened = from_shareable(encrypted).data["0"].decrypt()
    if not np.allclose(opened, tensors["0"].ravel(), rtol=0, atol=1e-4):
        raise SystemExit("FLARE's ciphertext didn't open to the update.")
    print(json.dumps({"cpu_seconds": seconds, "bytes_per_parameter": len(message) / parameters}))


if __name__ == "__main__":
    main(int(sys.argv[1]))
