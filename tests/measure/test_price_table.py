"""Loading prices imports no HTTP library behind the program's back."""

from pathlib import Path

PROGRAMS = Path(__file__).parent / "programs"


def test_prices_load_without_httpx2_and_the_package_still_works(box):
    box.python(PROGRAMS / "prices_without_httpx2.py")
    assert [step["cost"] for step in box.steps("model")] == [2_500_000_000]
