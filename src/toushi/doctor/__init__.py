"""Say why a Transformer is not learning: probes of any model, and rules over a run.

file.py     gets a model from a file. `script.py` and `sized_script.py` run what it needs of it,
            `candidates.py` chooses the model, and `building.py` builds it with `sizes.py`.
model.py    examines a model. `calling.py` finds a call that works, from `signatures.py`, and
            `conventions.py` its layout and masks. `examination.py` then runs the probes.
run.py      examines a run folder, with the rules of `records.py`.
"""
