"""From the syntax of rules to the IR, whether they are clauses, codes or imports."""
