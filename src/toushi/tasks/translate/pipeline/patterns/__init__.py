"""A pattern for each kind of span, with examples that the tests run. `search.py` joins them."""
