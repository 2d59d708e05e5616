"""Translate from a translation memory. None of this needs the model.

store.py         the pairs, and the search for a source that is the same or similar
recall.py        put the memory's translations in place of a text or its sentences
repair.py        adapt a match that differs only in capitals, a final mark, numbers or tags
tag_transfer.py  keep the tags where the translator put them, and add those that are missing
"""
