"""The command line: arguments and files in, tables and files out."""
