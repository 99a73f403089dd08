import numpy as np


def encrypted(scheme, update, weight, bound):
    """The whole ciphertext as one array, and its key."""
    chunks, key = scheme.encrypt(update, weight, bound)
    return np.array(list(chunks)), key
