"""The boundaries between basins: maps that are computed only near them, and their saddles."""
