import numpy as np
import pytest

import clbind as cl

ADD = """kernel void add(global float *v, float n) {
    float x = v[get_global_id(0)];
    for (volatile int i = 0; i < WASTE; i++) {}
    v[get_global_id(0)] = x + STEP;
}"""
HOG = "kernel void add(global float *v, float n) { local volatile char a[N]; a[(int)n] = 1; *v = a[1]; }"
TRANSPOSE = """kernel void flip(read_only image2d_t in, write_only image2d_t out) {
    int2 at = (int2)(get_global_id(0), get_global_id(1));
    write_imagef(out, at.yx, read_imagef(in, at));
}"""


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr("clbind.tuning.cache._folder", lambda: tmp_path / "cache")
    return tmp_path / "cache"


@pytest.fixture
def builds(monkeypatch):
    """The programs that get built."""
    built, build = [], cl.Program.build
    monkeypatch.setattr(cl.Program, "build", lambda self, *rest: (built.append(self), build(self, *rest)))
    return built


def adding(name="add", local=None, **defines):
    return cl.Pattern(
        name, ADD, "add", defines={"WASTE": [0], "STEP": ["n * 1"]} | defines, sizes=lambda **_: (4, local)
    )


def test_drops_what_cannot_run_or_is_wrong_and_restores(queue, device):
    values = cl.to_device(queue, np.arange(4, dtype="f4"))
    patterns = [
        adding("wrong", STEP=[7]),
        adding("broken", STEP=["no_such_name"]),
        adding("wide", device.max_work_group_size * 2),
        cl.Pattern(
            "hog", HOG, "add", "local", {"N": [device.local_mem_size + 64]}, sizes=lambda N: (4, None)
        ),
        adding("right", WASTE=[3]),
    ]
    best = cl.tune(queue, patterns, (values, 2), lambda: values.get().tolist() == [2, 3, 4, 5])
    reasons = {result.name: result.reason for result in best.results}
    assert (best.name, best.defines) == ("right", {"WASTE": 3, "STEP": "n * 1"})
    assert "failed the check" in reasons["wrong"] and "no_such_name" in reasons["broken"]
    assert "WORK_GROUP_SIZE" in reasons["wide"] and (
        "local memory" in reasons["hog"] or "build" in reasons["hog"]
    )
    assert str(best.results).splitlines()[1].startswith("right") and values.get().tolist() == [0, 1, 2, 3]
    best(queue, values, 10)
    assert values.get().tolist() == [10, 11, 12, 13]
    with pytest.raises(ValueError, match="tune again"):
        best(queue, values[1:], 1)


def test_the_fastest_wins_and_slow_ones_are_cut_short(queue, monkeypatch):
    runs = []

    def run(trials, candidate, kernel):
        runs.append(candidate.defines["WASTE"])
        return {0: 1.02, 1: 1.0, 2: 9.0}[runs[-1]]

    monkeypatch.setattr("clbind.tuning.trials.Trials.run", run)
    assert cl.tune(queue, [adding(WASTE=range(3))], (cl.zeros(queue, 4, "f4"), 1)).defines["WASTE"] == 1
    assert runs.count(2) == 2 < runs.count(1)


def test_no_candidate_left(ctx, queue):
    buffer = cl.zeros(queue, 4, "f4")
    with pytest.raises(cl.OpenCLError, match=r"(?s)add .*failed the check.*bad .*build failed"):
        cl.tune(queue, [adding(), adding("bad", STEP=["?"])], (buffer.buffer, 1), lambda: False)
    assert not buffer.get().any()


def test_the_cache(queue, builds, cache):
    def builds_for(size=4, **defines):
        builds.clear()
        cl.tune(queue, [adding(**{"WASTE": [0, 3]} | defines)], (cl.zeros(queue, size, "f4"), 1))
        return len(builds)

    assert (builds_for(), builds_for(), builds_for(size=8), builds_for(STEP=[7])) == (2, 1, 2, 2)
    for damage in b"", b"\xff{", b'[null, "x"]', b"[1.0]", b"{}":
        for entry in cache.iterdir():
            entry.write_bytes(damage)
        assert builds_for() == 2
    cache.rename(cache.with_name("moved"))
    cache.write_text("not a folder")
    assert (builds_for(), builds_for()) == (2, 2)


def test_arrays_serve_as_images(queue):
    host = np.arange(6, dtype="f4").reshape(2, 3)
    source, out = cl.to_device(queue, host), cl.zeros(queue, (3, 2), "f4")
    pattern = cl.Pattern("image", TRANSPOSE, "flip", "image", sizes=lambda: ((3, 2), None))
    best = cl.tune(queue, [pattern], (source, out), lambda: np.array_equal(out.get(), host.T))
    best(queue, source[::-1], out).wait()
    assert np.array_equal(out.get(), host[::-1].T)


@pytest.mark.parametrize("defines", [{"A B": [1]}, {"A": []}, {"A": ["1\n#error"]}, {"A": ["1 \\"]}])
def test_a_macro_stays_one_macro(defines):
    with pytest.raises(ValueError, match="a macro needs"):
        adding(**defines)
