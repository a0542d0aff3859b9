"""Cases, and contingency tables of them. Nothing here knows of frames."""
