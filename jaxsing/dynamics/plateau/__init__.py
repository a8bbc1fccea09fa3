"""Where a run stalls, and why."""
