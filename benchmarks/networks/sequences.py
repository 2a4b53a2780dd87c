"""Transformers and recurrent networks, in the operators that converters write for them."""

import numpy as np

from benchmarks.networks.layers import NONE, Layers, Value
from benchmarks.tflite_writer import Net

_VOCABULARY = 8192
_TANH = 4  # As a fused activation.


def _layer_norm(n: Layers, x: Value) -> Value:
    column, options = (*x.shape[:-1], 1), {"keepDims": True}
    mean = n.op("MEAN", [x, [-1]], column, Reducer=options)
    squares = n.op("SQUARED_DIFFERENCE", [x, mean], x.shape)
    variance = n.add(n.op("MEAN", [squares, [-1]], column, Reducer=options), n.constant(1e-5))
    centred = n.op("SUB", [x, mean], x.shape, Sub={})
    normal = n.mul(centred, n.op("RSQRT", [variance], column))
    return n.add(n.mul(normal, n.parameter(x.channels, mean=1)), n.parameter(x.channels))


def _rms_norm(n: Layers, x: Value) -> Value:
    column = (*x.shape[:-1], 1)
    power = n.op("MEAN", [n.mul(x, x), [-1]], column, Reducer={"keepDims": True})
    normal = n.mul(x, n.op("RSQRT", [n.add(power, n.constant(1e-6))], column))
    return n.mul(normal, n.parameter(x.channels, mean=1))


def _heads(n: Layers, x: Value, heads: int, *axes: int) -> Value:
    """A projection of [token, channel], as [token, head, depth] in the order of `axes`."""
    tokens, width = x.shape
    return n.transpose(n.reshape(n.dense(x, width), tokens, heads, width // heads), *axes)


def _attend(n: Layers, queries: Value, keys: Value, values: Value, mask: Value | None) -> Value:
    heads, tokens, depth = queries.shape
    scores = n.mul(n.matmul(queries, keys), n.constant(depth**-0.5))
    mixed = n.matmul(n.softmax(n.add(scores, mask) if mask else scores), values)
    merged = n.reshape(n.transpose(mixed, 1, 0, 2), tokens, heads * depth)
    return n.dense(merged, heads * depth)


def _self_attention(n: Layers, x: Value, heads: int, mask: Value | None = None) -> Value:
    queries, values = _heads(n, x, heads, 1, 0, 2), _heads(n, x, heads, 1, 0, 2)
    return _attend(n, queries, _heads(n, x, heads, 1, 2, 0), values, mask)


def _feed_forward(n: Layers, x: Value) -> Value:
    hidden = n.dense(x, 4 * x.channels)
    return n.dense(n.op("GELU", [hidden], hidden.shape, Gelu={}), x.channels)


def _additive_mask(n: Layers, visible: Value) -> Value:
    return n.op("SELECT_V2", [visible, n.constant(0.0), n.constant(-1e9)], visible.shape)


def text_encoder(n: Layers) -> Value:
    """MiniLM's sizes, on 128 tokens of which some are masked."""
    tokens, width, heads = 128, 384, 12
    words, lengths = n.indices(tokens), n.indices(1, tokens)
    mask = _additive_mask(n, n.op("GREATER", [lengths, [0]], lengths.shape, dtype="?"))
    x = _layer_norm(n, n.add(n.embed(words, _VOCABULARY, width), n.parameter(tokens, width)))
    for _ in range(6):
        x = _layer_norm(n, n.add(x, _self_attention(n, x, heads, mask)))
        x = _layer_norm(n, n.add(x, _feed_forward(n, x)))
    return x


def vision_transformer(n: Layers) -> Value:
    """Four blocks of ViT-Tiny."""
    tokens, width, heads = 196, 192, 3
    patches = n.reshape(n.conv(n.input(1, 224, 224, 3), width, 16, 16, NONE), tokens, width)
    x = n.add(patches, n.parameter(tokens, width))
    for _ in range(4):
        x = n.add(x, _self_attention(n, _layer_norm(n, x), heads))
        x = n.add(x, _feed_forward(n, _layer_norm(n, x)))
    return _layer_norm(n, x)


def decoder_step(n: Layers) -> Value:
    """One token through six Llama blocks, whose caches of 256 tokens are inputs and outputs."""
    length, width, heads = 256, 512, 8
    depth = width // heads
    word, position = n.indices(1), n.indices(1)
    places = np.arange(length, dtype="i4")
    mask = _additive_mask(n, n.op("LESS_EQUAL", [places, position], (length,), dtype="?"))
    start = n.op("CONCATENATION", [[0], position, [0]], (3,), dtype="i4", Concatenation={})
    angles = np.outer(places, np.tile(1e4 ** -np.linspace(0, 1, depth // 2), 2))
    cosines, sines = (
        n.op("GATHER", [n.constant(table), position], (1, depth), Gather={})
        for table in (np.cos(angles), np.sin(angles) * np.repeat([-1, 1], depth // 2))
    )

    def rotated(x: Value) -> Value:
        return n.add(n.mul(x, cosines), n.mul(n.concatenate(n.half(x, 1), n.half(x, 0)), sines))

    def cached(row: Value) -> Value:
        cache = n.input(heads, length, depth)
        return n.output(n.op("DYNAMIC_UPDATE_SLICE", [cache, row, start], cache.shape))

    x = n.embed(word, _VOCABULARY, width)
    for _ in range(6):
        y = _rms_norm(n, x)
        queries, key, value = (_heads(n, y, heads, 1, 0, 2) for _ in range(3))
        keys = n.transpose(cached(rotated(key)), 0, 2, 1)
        x = n.add(x, _attend(n, rotated(queries), keys, cached(value), mask))
        y = _rms_norm(n, x)
        gate = n.dense(y, 3 * width)
        x = n.add(x, n.dense(n.mul(n.mul(gate, n.logistic(gate)), n.dense(y, 3 * width)), width))
    return n.dense(_rms_norm(n, x), _VOCABULARY)


def lstm(n: Layers) -> Value:
    """A text classifier with two fused LSTM layers, on 100 tokens."""
    steps, units = 100, 128
    x = n.reshape(n.embed(n.indices(steps), _VOCABULARY, 64), 1, steps, 64)
    for _ in range(2):
        gates = [n.matrix(units, size) for size in (x.channels, units) for _ in range(4)]
        biases = [n.parameter(units) for _ in range(4)]
        state = [n.net.tensor("f4", (1, units), isVariable=True) for _ in range(2)]
        x = n.op(
            "UNIDIRECTIONAL_SEQUENCE_LSTM",
            [x, *gates, *[None] * 3, *biases, None, None, *state, *[None] * 4],
            (1, steps, units),
            UnidirectionalSequenceLSTM={"fusedActivationFunction": _TANH},
        )
    return n.dense(n.op("SLICE", [x, [0, steps - 1, 0], [1, 1, units]], (1, 1, units)), 20)


def gru(n: Layers) -> Value:
    """A keyword spotter on 49 frames. Keras writes a GRU as a WHILE loop over the frames."""
    steps, features, units = 49, 40, 128

    def loop_inputs(net: Net) -> tuple[Layers, list[Value]]:
        inner = n.within(net)
        return inner, [inner.indices(), inner.input(1, units), inner.input(steps, 1, features)]

    test, (step, _, _) = loop_inputs(n.net.subgraph())
    condition = test.net.returns(test.op("LESS", [step, steps], (), dtype="?").index)

    cell, (step, state, frames) = loop_inputs(n.net.subgraph())
    frame = cell.op("GATHER", [frames, step], (1, features), Gather={})
    given, kept = (cell.split(cell.dense(each, 3 * units), 3) for each in (frame, state))
    update, reset = (cell.logistic(cell.add(given[gate], kept[gate])) for gate in range(2))
    candidate = cell.tanh(cell.add(given[2], cell.mul(reset, kept[2])))
    rest = cell.op("SUB", [cell.constant(1.0), update], update.shape, Sub={})
    state = cell.add(cell.mul(update, state), cell.mul(rest, candidate))
    following = cell.op("ADD", [step, 1], (), dtype="i4", Add={})
    body = cell.net.returns(following.index, state.index, frames.index)

    frames = n.input(steps, 1, features)
    results = [n.value((), dtype="i4"), n.value((1, units)), n.value(frames.shape)]
    n.net.op(
        "WHILE",
        [0, np.zeros((1, units), "f4"), frames.index],
        [each.index for each in results],
        While={"condSubgraphIndex": condition, "bodySubgraphIndex": body},
    )
    return n.softmax(n.dense(results[1], 12))
