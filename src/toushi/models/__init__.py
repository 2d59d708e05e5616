"""What several tasks build from `toushi.nn`."""
