"""Plain functions around the model, which knows only single, clean sentences.

    text ─▶ normalise ─▶ find spans ─▶ split ─▶ number the slots ─▶ model ─▶ fill them ─▶ join

An export gets a copy of this folder and of `unicode_scripts.py`, so it imports neither torch nor
anything else of toushi.
"""
