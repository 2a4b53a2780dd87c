"""TFLite computes every shape before it calls a delegate. Those in a file may be blank or stale."""

from collections import Counter

from nnapi_py.formats.model_file import ModelFile
from nnapi_py.formats.tflite.records import File
from nnapi_py.operations.resolution import resolve_graph


def with_computed_shapes(file: File, imported: ModelFile) -> File:
    """The file, with the shapes that its import has for the default inputs."""
    shapes = [port.default_shape for port in imported.with_state_as_ports().inputs]
    if None in shapes:
        return file
    graph = imported.graph
    tensors = resolve_graph(graph, shapes).tensors
    computed = {name: tensors[index].known_shape for index, name in graph.names.items()}
    number = file.signatures[imported.signature].subgraph if imported.signature else 0
    subgraph = file.subgraphs[number]
    uses = Counter(tensor.name for tensor in subgraph.tensors)
    revised = list(subgraph.tensors)
    for index in (index for operator in subgraph.operators for index in operator.outputs):
        tensor = revised[index]
        if uses[tensor.name] == 1 and (shape := computed.get(tensor.name)) is not None:
            revised[index] = tensor._replace(shape=shape)
    subgraphs = list(file.subgraphs)
    subgraphs[number] = subgraph._replace(tensors=revised)
    return file._replace(subgraphs=subgraphs)
