"""Loading prices imports no HTTP library behind the program's back."""


def test_prices_load_without_httpx2_and_the_package_still_works(box):
    box.python("""
        import sys, agenthood
        agenthood.record_usage({"model": "gpt-4o", "usage": {"prompt_tokens": 10**6, "completion_tokens": 0}})
        agenthood.flush()
        assert "genai_prices.data" in sys.modules and "httpx2" not in sys.modules
        from genai_prices import UpdatePrices, Usage, __version__, calc_price
        assert calc_price(Usage(input_tokens=10**6), "gpt-4o").total_price == 2.5
        assert not hasattr(sys.modules["genai_prices"], "absent")
    """)
    assert [step["cost"] for step in box.steps("model")] == [2_500_000_000]
