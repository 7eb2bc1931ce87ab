"""The scores of UNINEXT's ten tasks on scans."""
