"""What drivers, targets, oracles and models must do, and the registry that finds them."""
