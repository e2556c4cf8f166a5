"""A user's test of an agent, which takes the agent's options from AGENT_FLAGS."""

import os
import sys

import made_up_agent


def test_refund():
    sys.argv = os.environ["AGENT_FLAGS"].split()
    made_up_agent.main()
