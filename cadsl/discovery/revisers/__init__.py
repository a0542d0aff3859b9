"""Revisers: each proposes explanations of one kind where no exact rule was found."""
