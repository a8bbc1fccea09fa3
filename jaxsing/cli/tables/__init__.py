"""Users' tables: the cells of a file, its named columns, and the numbers in them."""
