"""A file of checks for each piece. Its `check(piece, names)` raises a Fault for a wrong piece.

`names` holds all that the student's file defines. `sublayers.py` has the checks that the encoder's
and the decoder's layers share.
"""
