"""Checks of draws: `compare` for those that exist, `staged.check` to make them."""
