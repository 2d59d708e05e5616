"""When the start of a translation is typed, offer the rest.

completer.py   the steps, in their order
locating.py    which sentence the typed text has reached, and where it ends in an output
encoding.py    the typed text as the prefix of a search
marks.py       each tag comes once, whether it was typed or is offered
"""
