"""From a table, as people save it, to a `Series`. A reader returns its notices and logs nothing.

reader.py         the steps, in order
sheets.py         the header, the cells, and the numbers in them
columns.py        which columns hold the time, the name of the series and the measurements
time_columns.py   how to recognise the columns of a time
times.py          from cells to times, and from times to rows of a grid
spellings.py      times in words, such as 2024Q4
numeric_dates.py  dates that look like numbers, such as 202412
suspects.py       mistyped times, and codes for a missing value
"""
