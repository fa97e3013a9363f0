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


@pytest.fixture
def tunes(queue, monkeypatch):
    """Tunes, and tells whether that took a new contest."""
    races = []

    def race(candidates, entrants, trials):
        races.append(candidates)
        return [each if isinstance(each, str) else 1.0 for each in entrants]

    monkeypatch.setattr("clbind.tuning.tune._race", race)

    def run(pattern, *scalars, check=None, values=None):
        races.clear()
        values = cl.zeros(queue, 4, "f4") if values is None else values
        cl.tune(queue, [pattern], (values, *(scalars or [1])), check)
        return bool(races)

    return run


def with_source(source, options=None):
    return cl.Pattern(
        "add", source, "add", defines={"WASTE": [0]}, sizes=lambda **_: (4, None), options=options
    )


@pytest.mark.parametrize(
    "directive", ['#include "sub/outer.h"', "# /* a */ include \\\n <sub//outer.h> // b", "#include NAME"]
)
def test_an_edited_include_tunes_again(tunes, tmp_path, directive):
    files = {
        "own/k.cl": f'#define NAME "sub/outer.h"\n{directive}\n{ADD}',
        "own/sub/outer.h": '#ifndef OUTER\n#define OUTER\n#include "beside.h"\n#include "outer.h"\n#endif\n',
        "own/sub/beside.h": "#include <far.h>\n",
        "far away/far.h": "#define STEP 1\n",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    pattern = with_source(tmp_path / "own/k.cl", ["-I", tmp_path / "far away"])
    assert tunes(pattern)
    (tmp_path / "own/unused.h").write_text("")
    assert tunes(pattern) == ("NAME" in directive)
    for name, text in files.items():
        (tmp_path / name).write_text(text + "\n#define EDITED\n")
        assert tunes(pattern)


def test_other_arguments_and_options_tune_again(queue, tunes):
    for scalar in 1, 2, 2.5, np.float32(1 / 3), np.nextafter(np.float32(1 / 3), 1):
        assert (tunes(adding(), scalar), tunes(adding(), scalar)) == (True, False)
    assert tunes(adding(), values=cl.zeros(queue, 8, "f4")[::2])
    for options in "-DSTEP=1", "-DSTEP=2", ["-DSTEP=2", "-cl-mad-enable"]:
        assert (tunes(with_source(ADD, options)), tunes(with_source(ADD, options))) == (True, False)
    vector = with_source(ADD.replace("float n", "float2 n"), iter(["-DSTEP=n.y"]))
    assert [tunes(vector, each) for each in ((1, 2), (1, 2), (1, 3))] == [True, False, True]


def test_a_changed_check_gives_dropped_candidates_another_turn(queue, tunes):
    values, pattern = cl.zeros(queue, 4, "f4"), adding(STEP=[1, 2])

    def below(limit):
        return lambda: values.get()[0] < limit

    turns = [tunes(pattern, check=below(limit), values=values) for limit in (1.5, 1.5, 2.5, 3.5)]
    assert turns == [True, False, True, False]


def test_a_check_that_asserts(queue):
    values = cl.zeros(queue, 4, "f4")
    best = cl.tune(
        queue, [adding(STEP=[1, 2])], (values, 0), lambda: np.testing.assert_equal(values.get(), 2)
    )
    assert best.defines["STEP"] == 2 and "failed the check" in best.results[1].reason


def test_numpy_booleans_as_macros_and_as_the_verdict(queue):
    values = cl.zeros(queue, 4, "f4")
    best = cl.tune(queue, [adding(STEP=np.array([False, True]))], (values, 0), lambda: values.get() == 1)
    assert best.defines["STEP"] and best.results[1].reason == "it failed the check"


def test_a_check_that_needs_awaiting_is_refused(queue):
    async def check():
        return False

    with pytest.raises(TypeError, match="cannot await"):
        cl.tune(queue, [adding()], (cl.zeros(queue, 4, "f4"), 1), check)
