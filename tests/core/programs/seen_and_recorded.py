"""Runs the named case: some calls are seen on the wire, and then responses are given to `record_usage`."""

import json
import sys
from threading import Thread

from agenthood import label, record_usage, run
from agenthood.core import context, counted
from agenthood.formats.openai.chat import Chat
from agenthood.formats.reply import Reply


def body(id=None, output=2):
    return {"id": id, "model": "gpt-4o", "usage": {"prompt_tokens": 9, "completion_tokens": output}}


def translated(model):
    record_usage({"id": "made-up", "model": model, "usage": {"input_tokens": 9, "output_tokens": 2}})


def seen(*named, **more):
    receipt = counted.Receipt(Chat, None)
    counted.expect(receipt, context.current().buffer.counted_in(), reply := Reply(Chat()))
    reply.feed(json.dumps(body(*named, **more)).encode())
    counted.settle(receipt, reply.summary())


def again(**named):
    record_usage(body(**named))


def same_id():
    seen("a")
    again(id="a")


def other_id():
    seen("a")
    again(id="b")


def same_id_other_usage():
    seen("a")
    again(id="a", output=7)


def no_id_twice():
    seen("a")
    again()
    again()


def same_id_in_a_later_run():
    with run("x"):
        seen("a")
    with run("y"):
        again(id="a")


def no_id_in_a_later_run():
    with run("x"):
        seen("a")
    with run("y"):
        again()


def no_id_after_a_nested_run():
    with run("x"):
        with run("y"):
            seen("a")
        again()


def no_id_after_a_later_call():
    seen("a")
    seen("b", output=7)
    again()


def no_id_under_other_labels():
    seen("a")
    label(tenant="b")
    again()


def two_translations():
    with run("x"):
        seen("a")
        seen("b")
        translated("gpt-4o")
        translated("gpt-4o")


def two_translations_of_one_call():
    with run("x"):
        seen("a")
        seen("b", output=7)
        translated("gpt-4o")
        translated("gpt-4o")


def translation_of_another_model():
    with run("x"):
        seen("a")
        seen("b", output=7)
        translated("o3")


def no_id_beside_another_thread():
    seen("a")
    (t := Thread(target=lambda: seen("b", output=7))).start()
    t.join()
    again()


def translation_without_a_model():
    seen("a")
    record_usage({"id": "made-up", "usage": {"input_tokens": 9, "output_tokens": 2}})


globals()[sys.argv[1]]()
