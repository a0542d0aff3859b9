"""The words that are highlighted. Written by editors/generate.py. Do not edit."""

STATEMENTS = """
allocate colors discover expect glyphs grid import init layer let measure neighborhood outside param
rule seed states step steps update
"""
CONNECTIVES = """
and else if in let not or then when
"""
QUALIFIERS = """
after all allocated as async at cells checkerboard conserved disc exact fixed frame from given hex
infinite isotropic map margolus mirror moore moving outer_totalistic over per period periodic
picture radius random random_order real reflect rle rotate same sample second_order sequential
single stable stays swap synchronous to totalistic until von_neumann weighted with within wolfram
xor
"""
BUILT_INS = """
_ density dx dy dz other pi population previous self
"""
