"""Online learning in the limit of many inputs, where only the overlaps of the units matter."""
