"""The Python interface. Programs import its names from `toushi`, and not from here.

functions.py  `train`, `resume`, `load` and the other functions of `toushi`
run.py        `Run`, the trained model that they return
predictor.py  `Predictor`, a run with options that are checked once
info.py       `RunInfo`, what a run takes and what it can do
learner.py    `Learner`, a run that learns corrections one at a time
language.py   the keyword `lang`
tables.py     inputs from a table, and answers beside them
reporting.py  the report, with the doctor's findings
comparing.py  opening and scoring the runs that `compare` is given
homework.py   `write_exercises` and `check`
exporting.py  the choice of an exporter
"""
