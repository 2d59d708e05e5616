"""Fine-tuning must not leave a pretrained model worse than it was.

The loop keeps a step only if it beats the untouched weights on validation. That is mostly judged by
the loss, which can fall while the answers get worse. So the final scores are compared too.
"""

from contextlib import nullcontext

from toushi.models.outputs import Metrics
from toushi.runs.format import weights_of
from toushi.runs.layout import WEIGHTS
from toushi.runs.weights import skipping_initialisation
from toushi.tasks.abilities import starts_pretrained
from toushi.training.baselines import STARTING_MODEL, is_beaten
from toushi.training.finetuning import rebuild_initial_model
from toushi.training.initialisation import new_model
from toushi.training.job import Job


def is_below_start(job: Job, metrics: Metrics, baselines: dict[str, Metrics]) -> bool:
    if not (starts_pretrained(job.task) and STARTING_MODEL in baselines):
        return False
    return is_beaten(job.task, metrics, baselines[STARTING_MODEL])


def restore_start(job: Job) -> bool:
    """Put the untouched weights back into the run. Return False if they have changed or gone."""
    with nullcontext() if job.config.modified_by else skipping_initialisation():
        model = new_model(job.task, job.config, job.folder.modify)
    rebuilt = rebuild_initial_model(model, job)
    if rebuilt is None:
        return False
    model, _ = rebuilt
    job.folder.write_tensors(WEIGHTS, weights_of(model))
    return True
