"""The conformance cases of OpenCL C must catch a faulty built-in function, and pass every legal one."""

import importlib
import math
from functools import cache

import numpy as np
import pytest

import clbind as cl
from clbind.conformance.cases.language.answers import Answer, illegal, mp, split
from clbind.conformance.cases.language.bench import Bench, Programs, Traits
from clbind.conformance.cases.language.scalars import WIDTHS, vector


def replaced(function, name, arity, body, widths=WIDTHS):
    """Adds `body` to a function at some widths. There T is the type, # the width and r the result."""
    variables, text = "xyz"[:arity], ""
    for width in WIDTHS:
        kind = vector(name, width)
        result = f"typedef {kind} T; T r = {function}({', '.join(variables)});"
        change = body.replace("#", vector("", width)) if width in widths else ""
        parameters = ", ".join(f"{kind} {variable}" for variable in variables)
        text += (
            f"{kind} __attribute__((overloadable)) planted({parameters}) {{ {result} {change}; return r; }}\n"
        )
    return text + macro(function, "planted")


def macro(head, body):
    return f"#undef {head.partition('(')[0]}\n#define {head} {body}\n"


def nudged(function, name, ulps, where="isnormal(r)", widths=WIDTHS):
    whole = {"float": "int", "double": "long"}[name]
    return replaced(function, name, 1, f"r = {where} ? as_{name}#(as_{whole}#(r) + {ulps}) : r", widths)


RACING = """
int racing(volatile local int *p) { int old = *p; barrier(CLK_LOCAL_MEM_FENCE); *p = old + 1; return old; }
"""
WITHOUT_STRIDE = macro(
    "async_work_group_strided_copy(a, b, n, stride, e)", "async_work_group_copy(a, b, n, e)"
)
NO_REPEAT = macro("CLK_ADDRESS_REPEAT", "CLK_ADDRESS_CLAMP")
DIMMED = macro("write_imagef(image, at, color)", "write_imagef(image, at, color * 0.99998f)")
FAULTS = [
    ("math", "sin-float", nudged("sin", "float", 5)),
    ("math", "log-double", nudged("log", "double", 4, widths=[3])),
    ("math", "sqrt-double", nudged("sqrt", "double", 1, "x > 1e200 && x < 1e205")),
    ("math", "exp-float", nudged("exp", "float", 9, "x > 41 && x < 42", [8])),
    ("math", "cos-float", replaced("cos", "float", 1, "if (x.sb > 1e9f) r.sb *= 1.00001f", [16])),
    ("math", "tanh-float-special", replaced("tanh", "float", 1, "r = x == 0 ? (T)0 : r", [2])),
    ("math", "pow-float-special", replaced("pow", "float", 2, "r = isnan(y) ? y : r")),
    ("math", "hypot-double", replaced("hypot", "double", 2, "r = isinf(x * x) ? x * x : r")),
    ("math", "round-float", macro("round", "rint")),
    ("math", "rint-float", replaced("rint", "float", 1, "r += 0.0f")),
    ("math", "fma-float", replaced("fma", "float", 3, "volatile T product = x * y; r = product + z", [4])),
    ("math", "fmax-float-special", replaced("fmax", "float", 2, "r = x > y ? x : y")),
    ("math", "modf-float", macro("modf(x, p)", "(*(p) = floor(x), (x) - floor(x))")),
    ("common", "smoothstep-float", replaced("smoothstep", "float", 3, "r *= 1.0001f")),
    ("geometric", "length-float", macro("length(x)", "sqrt(dot(x, x))")),
    ("integer", "hadd-uint", replaced("hadd", "uint", 2, "r = (x + y) >> 1", [1])),
    ("integer", "clz-short", replaced("clz", "short", 1, "r = min(r, (T)15)", [8])),
    ("integer", "mul_hi-long", replaced("mul_hi", "long", 2, "r += y & (x >> 63)", [2])),
    ("relational", "isnotequal-float", macro("isnotequal", "islessgreater")),
    ("conversions", "convert_float-int", macro("convert_float4_rtz", "convert_float4_rte")),
    ("conversions", "convert_uchar_sat-short", macro("convert_uchar3_sat", "convert_uchar3")),
    ("vectors", "shuffle2-int", macro("shuffle2(x, y, mask)", "shuffle(x, mask)")),
    ("vectors", "float", macro("M_LN2_F", "0.693147f")),
    ("load_store", "vload-int", macro("vload3(offset, p)", "vload4(offset, p).xyz")),
    ("load_store", "vstore-char", macro("vstore3(x, offset, p)", "vstore4((x).xyzz, 0, (p) + 3 * (offset))")),
    ("load_store", "vstore_half_rtn-float-global", macro("vstore_half8_rtn", "vstore_half8_rtz")),
    ("atomics", "atomic_max-uint-local", macro("atomic_max(p, x)", "atomic_min(p, x)")),
    ("atomics", "atomic_add-int-global", macro("atomic_add(p, x)", "(atom_add(p, x) + (x))")),
    ("atomics", "atomic_inc-int-local", RACING + macro("atomic_inc", "racing")),
    ("work_groups", "barrier-local-loop", macro("barrier(flags)", "")),
    ("work_groups", "get_global_offset", macro("get_global_offset(d)", "0")),
    ("work_groups", "async_work_group_strided_copy-int", WITHOUT_STRIDE),
    ("image_access", "read_imagef-image2d-normalized-repeat-linear", NO_REPEAT),
    ("image_colors", "write_imagef-snorm_int16", DIMMED),
]  # fmt: skip

LEGAL = [
    ("math", "sin-float", nudged("sin", "float", 1)),
    ("math", "fmin-float-special", replaced("fmin", "float", 2, "r = x == y ? y : r")),
    ("math", "mad-float", replaced("mad", "float", 3, "r = fma(x, y, z)")),
    ("math", "mad-float", replaced("mad", "float", 3, "volatile T product = x * y; r = product + z")),
    ("conversions", "convert_int-uint", macro("convert_int4", "convert_int4_sat")),
]


@cache
def cases_of(topic):
    module = importlib.import_module(f"clbind.conformance.cases.language.test_{topic}")
    marks = (
        mark for test in vars(module).values() for mark in getattr(test, "__dict__", {}).get("pytestmark", [])
    )
    return {each.id: each.values[0] for mark in marks if mark.name == "parametrize" for each in mark.args[1]}


@pytest.fixture
def faults(ctx, queue, device):
    """What a case finds when its source begins with a prelude."""
    if device.platform.name != "Intel(R) OpenCL":
        pytest.skip("one driver will do, and this one builds fastest")

    def faults(topic, name, prelude="", **changes):
        traits, case = Traits.of(device)._replace(**changes), cases_of(topic)[name]
        programs = Programs(lambda source, options: ctx.build_program(prelude + source, options), traits)
        return Bench(queue, programs.kernel(case), traits).faults(case)

    return faults


@pytest.mark.parametrize(("topic", "name", "prelude"), FAULTS, ids=[each[1] for each in FAULTS])
def test_a_planted_fault_is_found(faults, topic, name, prelude):
    assert not faults(topic, name)
    assert faults(topic, name, prelude)


@pytest.mark.parametrize(("topic", "name", "prelude"), LEGAL, ids=[each[1] for each in LEGAL])
def test_another_legal_result_passes(faults, topic, name, prelude):
    assert not faults(topic, name, prelude)


def test_a_fault_names_the_call_its_operand_and_the_error(faults):
    prelude = replaced("exp2", "float", 1, "if (x.z == 3) r.z = 0x1.00001p3f", [4])
    (fault,) = faults("math", "exp2-float", prelude)
    assert fault.startswith(
        "exp2(x) in lane 2 of float4 x = 3.0 [0x1.8p+1]: expected 8.0 [0x1p+3] within 3 ulps, "
        "got 8.000008 [0x1.00001p+3], an error of 8 ulps"
    )


@pytest.mark.parametrize(("function", "name"), [("log", "log-float-special"), ("exp", "exp-float")])
def test_only_a_device_that_says_so_may_flush(faults, function, name):
    body = f"r = {function}(isnormal(x) || isinf(x) || isnan(x) ? x : (T)0); r = fabs(r) < FLT_MIN ? (T)0 : r"
    prelude = replaced(function, "float", 1, body)
    assert faults("math", name, prelude)
    assert not faults("math", name, prelude, flushed=frozenset(["float"]))


def test_the_embedded_profile_has_wider_bounds(faults):
    prelude = replaced(
        "cbrt", "float", 1,
        "r = convert_float#(cbrt(convert_double#(x))); r = isnormal(r) ? as_float#(as_int#(r) - 3) : r",
    )  # fmt: skip
    assert faults("math", "cbrt-float", prelude)
    assert not faults("math", "cbrt-float", prelude, embedded=True)


@pytest.mark.parametrize(
    "place",
    [
        "operators/add-float", "operators/divide-half", "operators/compare-float", "math/fma-float-special",
        "math/mad-float", "math/nextafter-half-special", "math/fract-float", "math/frexp-float-special",
        "math/pown-half", "common/mix-float", "geometric/cross-float", "geometric/distance-float",
        "conversions/convert_int-float", "load_store/vload_half", "load_store/vstore_half-float-global",
        "image_colors/read_imagef-snorm_int8",
    ],
)  # fmt: skip
def test_exact_results_pass_on_a_device_that_promises_least(faults, place):
    both = frozenset(["float", "half"])
    assert not faults(*place.split("/"), embedded=True, flushed=both, truncated=both, finite_only=both)


def test_a_kernel_that_does_not_build_fails_no_other(ctx, queue, device):
    good = [cases_of("integer")[f"{function}-int"] for function in ("abs", "clz", "hadd", "rotate")]
    broken = good[0]._replace(source="kernel void KERNEL(global int *x) { no_such_function(x); }")
    cases, traits, sources = [*good[:2], broken, *good[2:]], Traits.of(device), []
    programs = Programs(lambda source, options: sources.append(source) or ctx.build_program(source), traits)
    for number, case in enumerate(cases):
        if case is broken:
            with pytest.raises(cl.BuildError, match="no_such_function"):
                programs.kernel(case, cases[number + 1 :])
        else:
            assert not Bench(queue, programs.kernel(case, cases[number + 1 :]), traits).faults(case)
    assert [source.count("kernel void") for source in sources] == [1, 2, 1, 2, 1, 1, 1]


def legal(answer, actual):
    with np.errstate(all="ignore"):
        return not len(illegal([answer], np.zeros(1, int), np.array([actual])))


def test_a_double_is_judged_to_a_fraction_of_an_ulp():
    value, residual = split([mp.pi], "double")  # It is 0.276 ulps more than math.pi.
    steps = [step for step in range(-4, 5) if legal(Answer(value, 2, residual), math.pi + step * 2**-51)]
    assert steps == [-1, 0, 1, 2]


def test_infinity_is_one_ulp_past_the_largest_number():
    most, infinity = np.finfo("f4").max, np.float32("inf")
    assert legal(Answer(np.array([float(most) - 2.0**104]), 2), infinity)
    assert not legal(Answer(np.array([float(most) - 2.0**105]), 2), infinity)
    assert not legal(Answer(np.array([1e39]), 2), most)
    assert not legal(Answer(np.array([1e39]), 2), -infinity)
