"""Whether one way of training is really better than another. Each side is one run or several.

sides.py         the runs of one side, and the check that they differ only in their seeds
significance.py  the tests: over examples for two runs, and also over seeds for more
verdict.py       their result, in words
page.py          the page of --output, with every run's curves
"""
