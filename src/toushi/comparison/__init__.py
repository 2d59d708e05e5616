"""Whether one way of training is really better than another. Each side is one run or several.

significance.py  the tests: over examples for two runs, and also over seeds for more
verdict.py       their result, in words
"""
