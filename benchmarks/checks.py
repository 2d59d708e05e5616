"""What the checks of a translation cost and find: one run with them, and the same run without.

python benchmarks/checks.py RUN PAIRS.tsv [--show 20]
"""

import argparse
import time
from collections import Counter
from pathlib import Path
from statistics import median
from unittest.mock import patch

from common import read_pairs

import toushi
from toushi.messages import code_of
from toushi.tasks import settings_for
from toushi.tasks.translate.inference.checks import find_faults
from toushi.tasks.translate.inference.options import PreparedOptions
from toushi.tasks.translate.inference.revision import Reviser
from toushi.tasks.translate.pipeline.normalise import flatten, normalise
from toushi.tasks.translate.scores import score_translations


def translate_in_turns(run, sources, variants, repeats):
    """Return each variant's predictions, and its CPU time in each turn."""
    predictions = {}
    seconds = {name: [] for name in variants}
    for _ in range(repeats):
        for name, options in variants.items():
            began = time.process_time()
            predictions[name] = run._task.predict(run.model, sources, options)
            seconds[name].append(time.process_time() - began)
    return predictions, seconds


def time_within_one_call(run, sources, options):
    """Return a call's time over its time without the revision. Other load moves this far less."""
    spent = []
    revise = Reviser.revise

    def timed(*arguments):
        began = time.process_time()
        attempts = revise(*arguments)
        spent.append(time.process_time() - began)
        return attempts

    with patch.object(Reviser, "revise", timed):
        began = time.process_time()
        run._task.predict(run.model, sources, options)
        total = time.process_time() - began
    return total / (total - sum(spent))


def describe_share(notices):
    """`notices` has a list for each pair."""
    kinds = Counter(code for own in notices for code in set(map(code_of, own)))
    share = sum(map(bool, notices)) / len(notices)
    return f"{share:.1%} ({', '.join(f'{code} {n}' for code, n in kinds.most_common())})"


def show_examples(sources, outputs, notices, count):
    rows = [row for row in zip(sources, outputs, notices, strict=True) if row[2]]
    for source, output, own in rows[:count]:
        print(f"    {source}\n    {output}\n      {'; '.join(dict.fromkeys(own))}")


def main():
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("run", type=Path)
    arguments.add_argument("pairs", type=Path, help="source TAB reference")
    arguments.add_argument("--repeats", type=int, default=5, help="of each timing")
    arguments.add_argument("--show", type=int, default=0, help="examples of each kind")
    arguments = arguments.parse_args()

    run = toushi.load(arguments.run, device="cpu")
    sources, references = read_pairs(arguments.pairs)
    checked = run._task.prepare_options(settings_for(type(run._task), "predict", {}))
    unchecked = PreparedOptions(checked, checked.setup._replace(expected=None))
    variants = {"Without checks": unchecked, "With checks": checked}
    predictions, seconds = translate_in_turns(run, sources, variants, arguments.repeats)

    print(f"{len(sources):,} pairs")
    outputs = {name: [one.output for one in found] for name, found in predictions.items()}
    for name in variants:
        scores = score_translations(outputs[name], references).metrics
        print(f"{name}: BLEU {scores['bleu']:.2f}, chrF {scores['chrf']:.2f}")
    in_turns = median(b / a for a, b in zip(*seconds.values(), strict=True))
    within = time_within_one_call(run, sources, checked)
    print(f"CPU time: {within:.2f} times within one call; {in_turns:.2f} times, in turns")

    before, after = outputs.values()
    changes = [[f"was: {a}"] if a != b else [] for a, b in zip(before, after, strict=True)]
    print(f"Outputs that the checks changed: {sum(map(bool, changes)) / len(sources):.1%}")
    show_examples(sources, after, changes, arguments.show)

    notices = [one.notices for one in predictions["With checks"]]
    print(f"Outputs with a notice of any kind: {describe_share(notices)}")
    show_examples(sources, after, notices, arguments.show)

    expected = checked.setup.expected
    alarms = [
        [fault.message for fault in find_faults(flatten(normalise(source)), reference, expected)]
        for source, reference in zip(sources, references, strict=True)
    ]
    print(f"False alarms on the references: {describe_share(alarms)}")
    show_examples(sources, references, alarms, arguments.show)


if __name__ == "__main__":
    main()
