"""The stores that reports read, behind one interface."""
