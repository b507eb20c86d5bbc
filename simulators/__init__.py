"""Physical models of chambers, and the protocols through which a daemon can read them."""
