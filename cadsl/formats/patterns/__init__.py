"""Pattern files: RLE, macrocell and plain text."""
