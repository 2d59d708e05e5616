"""Tools that find out what a piece does, and never look at how it is written.

calling.py   call a piece, and describe a fault with the input that shows it
formulas.py  compare a piece with its formula, and with the formula that each known slip gives
weights.py   build a student's module, and set or count its weights, whatever their names
"""
