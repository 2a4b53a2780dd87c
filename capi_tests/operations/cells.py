"""Random LSTM cells, and their equations for one batch in float64."""

import numpy as np

BATCHES, INPUTS, UNITS, PROJECTED = 2, 3, 4, 2
# In the order of the operands. W weighs the input, R the last output, P the cell and A the
# auxiliary input; B is a bias and N normalises. The second letter is the gate, or the projection.
WEIGHTS = ["Wi", "Wf", "Wc", "Wo", "Ri", "Rf", "Rc", "Ro", "Pi", "Pf", "Po"]
WEIGHTS += ["Bi", "Bf", "Bc", "Bo", "Wp", "Bp"]
STATES = ["h", "c"]
NORMS = ["Ni", "Nf", "Nc", "No"]
AUX_WEIGHTS = ["Ai", "Af", "Ac", "Ao"]


def logistic(x):
    return 1 / (1 + np.exp(-x))


def random_cell(seed=0, cifg=False, peephole=False, projection=False, norm=False, aux=False):
    """Operands by name, with values from -1 to 1. RandomState's numbers never change."""
    outputs = PROJECTED if projection else UNITS
    shapes = {"h": (BATCHES, outputs), "c": (BATCHES, UNITS)}
    for gate in "fco" if cifg else "ifco":
        shapes |= {"W" + gate: (UNITS, INPUTS), "R" + gate: (UNITS, outputs), "B" + gate: (UNITS,)}
        shapes |= {"P" + gate: (UNITS,)} if peephole and gate != "c" else {}
        shapes |= {"N" + gate: (UNITS,)} if norm else {}
        shapes |= {"A" + gate: (UNITS, INPUTS)} if aux else {}
    shapes |= {"Wp": (outputs, UNITS), "Bp": (outputs,)} if projection else {}
    random = np.random.RandomState(seed)
    return {name: random.uniform(-1, 1, shape) for name, shape in shapes.items()}


def step_by_hand(cell, x, h, c, aux=None, activate=np.tanh, clips=(0.0, 0.0)):
    def total(gate, c):
        value = cell["W" + gate] @ x + cell["R" + gate] @ h + cell.get("P" + gate, 0) * c
        if "A" + gate in cell:
            value += cell["A" + gate] @ aux
        if "N" + gate in cell:
            value = (value - value.mean()) / value.std() * cell["N" + gate]
        return value + cell["B" + gate]

    cell_clip, projection_clip = (limit or np.inf for limit in clips)
    forget = logistic(total("f", c))
    admit = logistic(total("i", c)) if "Wi" in cell else 1 - forget
    c = np.clip(forget * c + admit * activate(total("c", c)), -cell_clip, cell_clip)
    result = logistic(total("o", c)) * activate(c)
    if "Wp" in cell:
        result = np.clip(cell["Wp"] @ result + cell["Bp"], -projection_clip, projection_clip)
    return result, c


def sequence_by_hand(cell, steps, aux_steps=None, **settings):
    """The outputs and the last states, for steps of shape [time, batches, inputs]."""
    h, c, results = cell["h"].copy(), cell["c"].copy(), []
    for time, inputs in enumerate(steps):
        for batch, x in enumerate(inputs):
            aux = None if aux_steps is None else aux_steps[time, batch]
            h[batch], c[batch] = step_by_hand(cell, x, h[batch], c[batch], aux, **settings)
        results.append(h.copy())
    return np.array(results), h, c
