"""--modify: a user's function gets the model that toushi built, and returns the one to use.

loading.py      finds the function that FILE.py:FUNCTION names
modifier.py     applies it, each time that a run's model is built
checksum.py     notices that its code has changed
whole_model.py  lets a model that has only a `forward` train and write text
examination.py  checks the result before step 1, with:
trial.py        one batch, to find a crash, a wrong shape, or weights that would not learn
probes.py       the doctor's probes for leaks, and one of the cache

The rest of toushi gets two functions from here: `Modify` of runs/format.py, and `Examiner` of
training/launch.py. What generation and the optimizer must know is in own_parts.py.
"""
