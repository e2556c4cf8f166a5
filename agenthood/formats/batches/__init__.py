"""The result files of providers' batch APIs."""
