"""The words that are highlighted. Written by editors/generate.py. Do not edit."""

STATEMENTS = """
allocate colors discover expect glyphs grid init let measure neighborhood outside param rule seed
states step steps update
"""
CONNECTIVES = """
and else if in let not or then when
"""
QUALIFIERS = """
after all allocated as async at cells checkerboard disc exact fixed frame from hex import infinite
isotropic map margolus mirror moore moving outer_totalistic per period periodic picture radius
random random_order reflect rle rotate same sample second_order sequential single synchronous
totalistic von_neumann with wolfram
"""
BUILT_INS = """
_ density population previous self
"""
