"""Generate 256 tokens greedily from a language model, with the key/value cache and without."""

import argparse
import time

import toushi

arguments = argparse.ArgumentParser(description=__doc__)
arguments.add_argument("run")
run = toushi.load(arguments.parse_args().run, device="cpu")
times, texts = {True: [], False: []}, set()
for cache in [True, False] * 5:
    began = time.perf_counter()
    texts.update(run.predict([""], max_new_tokens=256, temperature=0, cache=cache))
    times[cache].append(time.perf_counter() - began)
cached, uncached = min(times[True]), min(times[False])
print(f"cached {cached:.2f} s, without {uncached:.2f} s: {uncached / cached:.1f} times as fast")
print("the same text" if len(texts) == 1 else "DIFFERENT TEXTS")
