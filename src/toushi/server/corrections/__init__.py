"""`--corrections`: keep each confirmed translation, give it as an exact match, and learn from it.

routes.py   confirm a translation, and ask how far the model has learned
service.py  the corrections of one server
file.py     the TMX file, which a crash cannot damage
teacher.py  hands the corrections to student.py, which learns in a process of its own
"""
