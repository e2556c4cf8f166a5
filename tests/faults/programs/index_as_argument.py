import dataclasses
import tracemalloc

import numpy

import agenthood


class Index:
    def __init__(self):
        self.vectors = numpy.ones((5000, 384))


@dataclasses.dataclass
class Needs:
    vectors: numpy.ndarray


search = agenthood.tool(name="search")(lambda index, needs, vectors, query: "found")
index = Index()
with agenthood.run("a"):
    pass
tracemalloc.start()
search(index, Needs(index.vectors), index.vectors, "cats")
print(tracemalloc.get_traced_memory()[1] < index.vectors.nbytes // 2)
tracemalloc.stop()
