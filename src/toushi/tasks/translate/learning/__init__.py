"""Learn from corrected translations, and keep the rest. docs/corrections.md has the method."""
