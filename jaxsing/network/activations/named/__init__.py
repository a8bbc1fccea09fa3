"""One file for each activation, which holds its `DEFINITION`."""
