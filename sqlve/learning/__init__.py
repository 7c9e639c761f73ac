"""`fit`: a network's tables from rows."""
