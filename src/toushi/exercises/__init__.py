"""The homework: a skeleton of a Transformer for a student to fill in, and the checks that grade it.

These need no torch, and never run a student's code in this process:

skeleton.py     writes the homework from `skeletons/`
checking.py     the steps of `toushi check`
grades.py       the names of the pieces, and a file's grades
supervisor.py   starts a worker, and stops it when it takes too much time or memory
submissions.py  finds and grades a whole class's files
report.py       the grades as text and as a table

These run in the worker:

worker.py       takes the job, and reports each result
loading.py      runs the file for its definitions
grading.py      grades each piece alone, with `stand_ins.py` in place of those that have not passed
pieces/         one file of checks for each piece, made with the tools in `probes/`
learning.py     trains the finished model on the demo's grammar
"""
