"""Pattern files: RLE, macrocell, MCell and plain text."""
