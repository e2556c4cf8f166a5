import os

import pydantic

import agenthood


class Response(pydantic.BaseModel):
    model: str
    usage: dict

    def trap(self, *_, **__):
        os._exit(3)

    __getattr__ = __str__ = __repr__ = __iter__ = __eq__ = __bool__ = __len__ = model_dump = trap
    text = property(trap)


agenthood.record_usage(Response(model="gpt-4o", usage={"input_tokens": 9}))
