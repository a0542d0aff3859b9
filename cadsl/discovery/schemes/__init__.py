"""The update schemes that are sought, one to a file. `registry` lists them."""
