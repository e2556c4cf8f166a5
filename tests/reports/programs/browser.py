"""Stands in for a browser, and notes the address that it was given."""

import sys
from pathlib import Path

Path("opened").write_text(sys.argv[1])
