"""Beside other libraries, threads and processes."""

import importlib.util
import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import octet
from models import CLASSIFIER, Array, run_script, samples

IMAGES = samples("test", 8)["image"]


def logits(model: octet.Model, count: int) -> Array:
    return model.run({"image": IMAGES[:count]})["logits"]


@pytest.mark.parametrize("threads", [1, 2])
def test_threads_share_a_model(threads: int) -> None:
    counts = [1 + i % 8 for i in range(64)]
    model, alone = octet.Model(CLASSIFIER, threads=threads), octet.Model(CLASSIFIER, threads=1)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(logits, [model] * len(counts), counts))
    for count, result in zip(counts, results, strict=True):
        np.testing.assert_array_equal(result, logits(alone, count))


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_a_pool_of_processes_takes_a_model(method: str) -> None:
    model = octet.Model(CLASSIFIER, threads=2)
    expected = logits(model, 4)
    with multiprocessing.get_context(method).Pool(1) as pool:
        np.testing.assert_array_equal(pool.apply_async(logits, (model, 4)).get(60), expected)
        with pytest.raises(octet.FileError, match="absent"):
            pool.apply_async(octet.Model, ("absent.onnx",)).get(60)


def test_a_child_keeps_a_model_that_other_threads_are_running() -> None:
    script = """
        import os, threading
        import numpy as np, octet
        model = octet.Model(sys.argv[1], threads=2)
        run = lambda n: model.run({"image": np.ones((n, 1, 28, 28), np.float32)})["logits"]
        expected = run(2)
        def work():
            while True:
                for n in range(1, 20): run(n)
        for _ in range(2): threading.Thread(target=work, daemon=True).start()
        for _ in range(10):
            if os.fork() == 0: os._exit(0 if np.array_equal(run(2), expected) else 1)
            print(os.wait()[1], end="")
    """
    # It also ends while those threads run.
    assert run_script(script, CLASSIFIER) == "0" * 10


@pytest.mark.parametrize("first", [True, False], ids=["before", "after"])
@pytest.mark.parametrize("other", ["onnxruntime", "torch"])
def test_works_beside(other: str, first: bool) -> None:
    if importlib.util.find_spec(other) is None:
        pytest.skip(f"{other} is not installed")
    script = f"""
        import {f"{other}, octet" if first else f"octet, {other}"}
        import numpy as np
        x = np.random.default_rng(0).random((4, 1, 28, 28), np.float32)
        models = [octet.Model(sys.argv[1], backend=backend) for backend in ("auto", "onednn")]
        expected = models[0].run({{"image": x}})["logits"]
        if "{other}" == "torch":
            x = torch.from_numpy(x)
            torch.nn.Conv2d(1, 64, 3)(x).sum().backward()
        else:
            [expected] = onnxruntime.InferenceSession(sys.argv[1]).run(None, {{"image": x}})
        print([np.allclose(m.run({{"image": x}})["logits"], expected, atol=1e-4) for m in models])
    """
    assert run_script(script, CLASSIFIER) == "[True, True]"
