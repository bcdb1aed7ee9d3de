"""States, against feeding the outputs back by hand."""

import threading

import numpy as np
import pytest

import octet
from models import COUNTING, FOREVER, parse, reference

RUNNING_SUM = parse(
    "(float[1, 2] x, float[1, 2] sum) => (float[1, 2] y, float[1, 2] next) "
    "{ next = Add(x, sum) y = Neg(next) }"
)
PAST, PRESENT = "past_key_values.0.key", "present.0.key"
CACHING = parse(
    f'(float[B, 1, N, 2] x, float[B, 1, P, 2] "{PAST}") => '
    f'(float[B, 1, 1, 1] y, float[B, 1, T, 2] "{PRESENT}") '
    f'{{ "{PRESENT}" = Concat<axis = 2>("{PAST}", x) '
    f'axes = Constant<value = int64[2] {{2, 3}}>() y = ReduceSum("{PRESENT}", axes) }}'
)


def test_named_pairs_carry_over_and_states_are_independent() -> None:
    model, x = octet.Model(RUNNING_SUM), {"x": [[1, 2]]}
    first = model.new_state(pairs={"sum": "next"})
    second = model.new_state(
        pairs={"sum": "next"}, initial={"sum": np.full((1, 2), 10, np.float32)}
    )
    assert [info.name for info in first.inputs + first.outputs] == ["x", "y"]
    results = [model.run(x, state=state) for state in (first, second, first)]
    assert [list(outputs) for outputs in results] == [["y"]] * 3
    assert [outputs["y"].tolist() for outputs in results] == [[[-1, -2]], [[-11, -12]], [[-2, -4]]]
    first.reset()
    assert model.run(x, state=first)["y"].tolist() == [[-1, -2]]


def test_a_cache_is_found_by_its_name() -> None:
    model, past = octet.Model(CACHING), np.zeros((1, 1, 0, 2), np.float32)
    state, random = model.new_state(capacity=8), np.random.default_rng(0)
    for length in (3, 1, 4):
        x = random.integers(0, 9, (1, 1, length, 2)).astype(np.float32)
        expected, past = reference(CACHING, {"x": x, PAST: past})
        np.testing.assert_array_equal(model.run({"x": x}, state=state)["y"], expected)
    with pytest.raises(octet.Error, match="capacity"):
        model.run({"x": x}, state=state)
    assert (state.length, state.capacity) == (8, 8)
    state.truncate(4)
    np.testing.assert_array_equal(model.run({"x": x}, state=state)["y"], expected)


def test_misuse_is_named() -> None:
    model = octet.Model(RUNNING_SUM)
    with pytest.raises(octet.InvalidInputError, match="absent"):
        model.new_state(pairs={"sum": "absent"})
    with pytest.raises(octet.InvalidInputError, match="`pairs`"):
        model.new_state(initial={"sum": np.zeros((1, 2), np.float32)})
    with pytest.raises(octet.InvalidInputError, match="model"):
        octet.Model(RUNNING_SUM).run({"x": [[1, 2]]}, state=model.new_state(pairs={"sum": "next"}))


def test_a_state_serves_one_call_at_a_time() -> None:
    model, cancel = octet.Model(parse(COUNTING)), octet.Cancel()
    state = model.new_state(pairs={"start": "total"})

    def reset_until_refused() -> None:
        try:
            with pytest.raises(octet.InvalidInputError, match="in use"):
                while True:
                    state.reset()
        finally:
            cancel.request()

    threading.Thread(target=reset_until_refused, daemon=True).start()
    with pytest.raises(octet.CancelledError):
        model.run({"count": FOREVER["count"]}, state=state, cancel=cancel)
    assert state.length == 0
