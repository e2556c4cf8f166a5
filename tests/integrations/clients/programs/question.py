"""What the other programs here ask."""

HELLO = [{"role": "user", "content": "hello"}]
ASK = {"model": "nova", "messages": HELLO}
