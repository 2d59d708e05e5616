"""Options, settings and presets. Nothing here loads torch, so that help appears at once."""
