"""Carried tokens and shares. Prices per million: input $2, read $0.20, write $2.50, 1-hour $4, output $10."""

from hypothesis import given
from hypothesis import strategies as st

from agenthood.analysis.carry import Conversation, Part
from agenthood.measure.prices import Rates
from agenthood.model import Usage

RATES = Rates(2 * 10**9, 2 * 10**8, 25 * 10**8, 4 * 10**9, 10**10)


def test_a_result_is_written_to_the_cache_once_and_then_read():
    talk = Conversation()
    talk.turn(Usage(cache_write=1000, output=50), RATES)
    talk.called("read", 10)
    talk.add("read", 490)
    talk.turn(Usage(cache_read=1000, cache_write=540, output=20), RATES)
    talk.turn(Usage(cache_read=1540, cache_write=30, output=20), RATES)
    assert talk.take() == {"read": Part(1000, 10 * 10_000 + 500 * 2500 + 500 * 200, False)}


def test_when_the_cache_lapses_results_are_written_again_though_the_opening_is_still_read():
    talk = Conversation()
    talk.turn(Usage(cache_read=1000), RATES)
    talk.add("read", 500)
    talk.turn(Usage(cache_read=1000, input=500), RATES)
    talk.turn(Usage(cache_read=1000, cache_write=600, cache_write_1h=600), RATES)
    assert talk.take() == {"read": Part(1000, 500 * 2000 + 500 * 4000, False)}


def test_compacted_and_removed_tokens_are_carried_no_further():
    talk = Conversation()
    talk.add("a", 100)
    talk.add("b", 100)
    talk.turn(Usage(input=1000), RATES)
    talk.remove("a", 60)
    talk.turn(Usage(input=1000), RATES)
    talk.compact()
    talk.turn(Usage(input=1000), RATES)
    assert talk.take() == {"a": Part(140, 280_000, False), "b": Part(200, 400_000, False)}


def test_tools_never_hold_more_than_the_prompt():
    talk = Conversation()
    talk.add("a", 3000)
    talk.add("b", 6000)
    for _ in range(2):
        talk.turn(Usage(input=300), RATES)
    assert talk.take() == {"a": Part(200, 400_000, False), "b": Part(400, 800_000, False)}


def test_an_unpriced_turn_carries_tokens_and_has_no_cost():
    talk = Conversation()
    talk.add("a", 100)
    talk.turn(Usage(input=1000), None)
    assert talk.take() == {"a": Part(100, None, True)}
    talk.turn(Usage(input=1000), RATES)
    assert talk.take() == {"a": Part(100, 200_000, False)}
    assert talk.take() == {}


counts = st.integers(0, 5000)
steps = st.one_of(
    st.tuples(st.just("turn"), st.tuples(counts, counts, counts, counts).map(lambda four: Usage(*four))),
    st.tuples(st.sampled_from(["called", "add", "remove"]), st.sampled_from("abc"), counts),
    st.tuples(st.just("compact")),
)


@given(st.lists(steps, max_size=30), st.builds(Rates, *[st.integers(0, 10**10)] * 6))
def test_shares_stay_within_the_bill_and_many_takes_add_up_to_one(script, rates):
    once, often = Conversation(), Conversation()
    bill = prompts = 0
    taken = []
    for name, *arguments in script:
        if name == "turn":
            bill, prompts = bill + rates.cost(arguments[0]), prompts + arguments[0].prompt
            arguments.append(rates)
        for talk in (once, often):
            getattr(talk, name)(*arguments)
        taken += often.take().values()
    whole = once.take().values()
    assert sum(part.cost or 0 for part in taken) == sum(part.cost or 0 for part in whole) <= bill
    assert sum(part.carried_tokens for part in taken) == sum(part.carried_tokens for part in whole) <= prompts
