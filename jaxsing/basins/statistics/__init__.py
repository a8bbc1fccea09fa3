"""Numbers to quote from a sweep. Each is found block by block, so any size of sweep will do."""
