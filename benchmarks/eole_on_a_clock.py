"""Eole's trainer with a budget in seconds: python eole_on_a_clock.py SECONDS CONFIG

Eole counts in steps. So that it too can use all its time and end with its rate at zero, its cosine
schedule reads the clock here, and its batches stop when the time is up. Nothing else is changed.
"""

import itertools
import sys
import time

from eole.bin.main import main
from eole.trainer import Trainer
from eole.utils import optimizers

seconds, config = float(sys.argv[1]), sys.argv[2]
began = time.monotonic()
cosine, batches = optimizers.cosine_decay, Trainer._accum_batches


def spent():
    return time.monotonic() - began


optimizers.cosine_decay = lambda step, **_: cosine(min(spent(), seconds), 0.1 * seconds, seconds)
Trainer._accum_batches = lambda *a: itertools.takewhile(lambda _: spent() < seconds, batches(*a))
sys.argv = ["eole", "train", "-config", config]
main()
