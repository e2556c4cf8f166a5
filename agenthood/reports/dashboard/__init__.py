"""One HTML file. Each time range is summed here, so the file's size does not follow the ledger's."""
