"""Files, databases and frames become evidence; engines run plans."""
