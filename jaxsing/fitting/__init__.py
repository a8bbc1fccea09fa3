"""Training on data: one loop, with a step for each method."""
