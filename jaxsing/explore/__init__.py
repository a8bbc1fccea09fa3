"""The notebook explorer."""
