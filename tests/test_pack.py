"""`cl.pack` and `cl.unpack`, against the real perl and where they differ from it on purpose."""

import random
import re
import shutil
import struct
import subprocess
import time
import timeit

import numpy as np
import pytest
from support import needs_posix

import clbind as cl

BITS = {
    letter: bits
    for letters, bits in [
        ("c C", 8),
        ("s S n v s! S! n! v!", 16),
        ("i I l L N V i! I! N! V!", 32),
        ("q Q", 64),
        ("l! L!", 8 * struct.calcsize("l")),
        ("j J", 8 * struct.calcsize("P")),
    ]
    for letter in letters.split()
}
MOVES, STRINGS = ["x", "x!", "@", "@!"], [*"aAZHbB"]
LETTERS = [*BITS, *"fdF", *MOVES, *MOVES, *STRINGS]
# Templates as counts, with their lengths.
MEASURED = {"[s]": 2, "[C x!2 c]": 3, "[(b9)2]": 4, "[H3 a]": 3, "[x[n] ]": 2}

# A request is "verb, template, values..." between tabs. A value is tagged as an integer, a double's
# bits or bytes in hex, so that nothing is lost in print.
PERL = r"""
use strict;
no warnings;
use B;
sub decode {
   my ($tag, $text) = unpack "a a*", $_[0];
   $tag eq "i" ? 0 + $text : $tag eq "d" ? unpack ("d>", pack "H*", $text) : pack "H*", $text
}
sub encode {
   my $flags = B::svref_2object (\$_[0])->FLAGS;
   $flags & B::SVf_POK ? "s" . unpack ("H*", $_[0]) : $flags & B::SVf_IOK ? "i$_[0]"
      : $_[0] != $_[0] ? "nan" : "d" . unpack ("H*", pack "d>", $_[0])
}
while (<STDIN>) {
   chomp;
   my ($verb, $template, @values) = split /\t/, $_, -1;
   $template = pack "H*", $template;
   @values = map { scalar decode $_ } @values;
   my @answer = eval { $verb eq "pack" ? pack ($template, @values) : unpack ($template, $values[0]) };
   print $@ ? "error" : join ("\t", map encode ($_), @answer), "\n";
}
"""


def encode(value):
    if isinstance(value, int):
        return f"i{value}"
    if isinstance(value, float):
        return "nan" if value != value else "d" + struct.pack(">d", value).hex()
    return "s" + (value.encode() if isinstance(value, str) else value).hex()


def ask_perl(requests):
    if not shutil.which("perl"):
        pytest.skip("perl is not installed")
    lines = "".join(
        "\t".join([verb, text.encode().hex(), *map(encode, values)]) + "\n" for verb, text, values in requests
    )
    result = subprocess.run(["perl", "-e", PERL], input=lines, capture_output=True, text=True, timeout=60)
    assert result.returncode == 0, result.stderr
    return result.stdout.splitlines()


def random_bytes(rng, size):
    return bytes(rng.choices(b"\0\0  \t\n\r\f\vabcxyz\x01\x7f\x80\x85\xa0\xff", k=size))


def random_value(rng, letter):
    if letter in BITS:
        low, high = -(1 << BITS[letter] - 1), (1 << BITS[letter]) - 1
        return rng.choice([low, high, -1, 0, rng.randint(low, high), float(rng.randint(-128, 255))])
    if letter in "fdF":
        scaled = rng.uniform(-1, 1) * 10.0 ** rng.randint(-46, 38)
        return rng.choice([scaled, scaled, scaled, rng.randint(-999, 999), -0.0, float("inf")])
    if letter == "H":
        return "".join(rng.choices("0123456789abcdefABCDEF", k=rng.randrange(8)))
    if letter in "bB":
        return "".join(rng.choices("01", k=rng.randrange(20)))
    return random_bytes(rng, rng.randrange(8))


def random_template(rng, depth=0, order=""):
    """Return a template, and the letter of each value that it takes."""
    template, letters = "", []
    length = rng.randint(1, 4)
    for position in range(length):
        letter = "(" if depth < 2 and rng.random() < 0.2 else rng.choice(LETTERS)
        modifier = rng.choice(["", order or rng.choice("<>")]) if letter[0] in "sSiIlLqQjJfdF(" else ""
        text, taken = letter, [] if letter in MOVES else [letter]
        if letter == "(":
            text, taken = random_template(rng, depth + 1, modifier or order)
            text = f"({text})"
        repeats = rng.randrange(20 if letter in "bB@" else 5)
        count = rng.choice(["", str(repeats), f"[{repeats}]"])
        if rng.random() < 0.1:
            count, repeats = rng.choice(list(MEASURED.items()))
        # On a number or a group, "*" takes every value that is left, so it can only come last.
        is_last = depth == 0 and position == length - 1
        if rng.random() < 0.3 and (letter in MOVES + STRINGS or (is_last and taken)):
            count = "*"
        letters += taken if letter in STRINGS or not count else taken * repeats
        template += text + modifier + count + rng.choice(["", "", "", " ", " ", " # f) ]\n"])
    return template, letters


@pytest.mark.parametrize("seed", range(3))
def test_pack_agrees_with_perl(seed):
    rng = random.Random(seed)
    templates = [random_template(rng) for _ in range(2000)]
    requests = [("pack", text, [random_value(rng, each) for each in letters]) for text, letters in templates]
    for (_, template, values), answer in zip(requests, ask_perl(requests), strict=True):
        assert encode(cl.pack(template, *values)) == answer, (template, values)


@pytest.mark.parametrize("seed", range(3))
def test_unpack_agrees_with_perl(seed):
    rng = random.Random(seed)
    requests, results = [], []
    for _ in range(2000):
        template, letters = random_template(rng)
        template = re.sub(r"(x|@!?)\*", r"\1", template)  # Perl refuses these except at the first byte.
        size = len(cl.pack(template, *(random_value(rng, letter) for letter in letters)))
        data = random_bytes(rng, size + rng.choice([0, 0, 0, 3]))
        try:
            results.append(cl.unpack(template, data))
        except ValueError:
            assert "*" in template or "@" in template  # It took or cut bytes that another item needed.
        else:
            requests.append(("unpack", template, [data]))
    assert len(requests) > 1400
    for (_, template, [data]), values, answer in zip(requests, results, ask_perl(requests), strict=True):
        ours = "\t".join(map(encode, values))
        # With no bytes left, Perl still goes once through a starred group, and reads empty strings.
        if ours != answer and re.search(r"\)[<>]?\* ?(#.*)?$", template):
            assert set(answer.removeprefix(ours)) <= set("s\t") or answer == "error", (template, data)
        else:
            assert ours == answer, (template, data)


MALFORMED = ["(f", "f)", "3f", "f 3", "f*3", "f3*", "f3<", "c<", "n>", "a<", "s<>", "(s<)>", "((s>) c)<", "y"]
MALFORMED += [
    "f[2",
    "f2]",
    "f[2]3",
    "f [2]",
    "f[2f]",
    "f[-1]",
    "x[f*]",
    "x[@2]",
    "c!",
    "q!",
    "(f)!",
    "(f # )",
]


def test_perl_refuses_the_malformed_templates_too():
    assert set(ask_perl([("pack", template, [1]) for template in MALFORMED])) == {"error"}


@pytest.mark.parametrize("template", [*MALFORMED, "w", "h", "X", "C/a", "f,f", "f²"])
def test_anything_else_in_a_template_raises(template):
    with pytest.raises(ValueError, match="template"):
        cl.pack(template, 1)
    with pytest.raises(ValueError, match="template"):
        cl.unpack(template, bytes(64))


@pytest.mark.parametrize(
    ("template", "values", "error", "text"),
    [
        ("f3", [1, 2], ValueError, "too few values"),
        ("C a", [1], ValueError, "too few values"),
        ("(C f)*", [1, 2, 3], ValueError, "too few values"),
        ("f", [1, 2], ValueError, "too many values"),
        ("(x)*", [1], ValueError, "never end"),
        ("C*", [0, 256], OverflowError, "value 1"),
        ("x C c", [0, -129], OverflowError, "value 1"),
        ("Q", [1 << 64], OverflowError, "value 0"),
        ("f*", [0, 1e39], OverflowError, "value 1"),
        ("d", [10**400], OverflowError, "value 0"),
        ("l", [1.5], ValueError, "value 0"),
        ("l", ["1"], TypeError, "value 0"),
        ("f", ["1"], TypeError, "value 0"),
        ("f*", [[1.0, 2.0]], TypeError, "not list"),
        ("a*", ["text"], TypeError, r"\.encode\(\)"),
        ("a*", [3], TypeError, "not int"),
        ("H*", ["12 34"], ValueError, "not a hex digit"),
        ("b*", ["012"], ValueError, "not a bit"),
        (b"f", [1], TypeError, "must be a str"),
    ],
)
def test_pack_raises_where_perl_would_guess(template, values, error, text):
    with pytest.raises(error, match=text):
        cl.pack(template, *values)


@pytest.mark.parametrize(
    "template", ["L2", "Q", "a8", "A8", "Z8", "H15", "x8", "(S)4", "(S)*", "a* C", "@8", "C x!8", "b57"]
)
def test_short_data_raises(template):
    with pytest.raises(ValueError, match="too little data"):
        cl.unpack(template, bytes(7))


@pytest.mark.parametrize(
    "template",
    [
        pytest.param("(" * 101 + "x" + ")" * 101, id="101 groups"),
        pytest.param("(" * 1_000_000, id="open groups"),
        pytest.param("x[" * 1_000_000, id="open counts"),
        pytest.param("x" + "9" * 100_000, id="long count"),
        "(((x0)9999)9999)9999",
        "(()99999)99999",
        "(x99999)99999",
        "(@4000000000 @0)9",
        "x[(d99999)99999]",
        "((x)99999999 C)*",
        "a99999999999",
    ],
)
def test_a_template_past_a_limit_is_refused(template):
    for function in cl.pack, cl.unpack:
        with pytest.raises(ValueError, match="limit") as caught:
            function(template, b"a")
        assert len(str(caught.value)) < 200


def test_a_template_may_nest_up_to_the_limit():
    template = "(" * 100 + "s" + ")" * 100 + ">"
    assert cl.pack(template, 1) == b"\0\1" and cl.unpack(template, b"\0\1") == [1]


def test_a_kernel_changes_packed_data_in_place(ctx, queue):
    data = cl.pack("l*", 1, 2)
    buffer = ctx.buffer_sv(cl.MEM_USE_HOST_PTR, data)
    ctx.build_program("kernel void k(global int *v) { v[0] = 9; }").kernel("k")(queue, 1, None, buffer)
    with queue.map_buffer(buffer, True, cl.MAP_READ):
        assert cl.unpack("l*", data) == [9, 2]
    queue.finish()


def test_packed_data_is_a_struct_or_vector_argument(ctx, queue):
    source = """typedef struct { char a; int b; } pair;
    kernel void k(global int *out, pair p, int2 v) { *out = p.a + p.b + v.y; }"""
    out = cl.zeros(queue, 1, "int32")
    kernel = ctx.build_program(source).kernel("k")
    kernel(queue, 1, None, out, cl.pack("c x![l] l", 1, 20), cl.pack("l[2]", 0, 300))
    assert out.get()[0] == 321


def test_a_star_ends_with_the_data():
    assert cl.unpack("C x* a*", b"\1\2\3") == [1, b""]
    assert cl.unpack("C (a2)*", b"\1") == [1]
    with pytest.raises(ValueError, match="never end"):
        cl.unpack("(a0)*", b"\1")


def test_numpy_values_and_buffers():
    assert cl.pack("l C f", np.int64(-2), np.float32(3), np.float16(0.5)) == struct.pack("=iBf", -2, 3, 0.5)
    assert cl.unpack("S*", np.arange(6, dtype=np.uint16).reshape(2, 3).T) == [0, 3, 1, 4, 2, 5]
    assert cl.unpack("f*", np.empty((0, 3))) == []
    assert cl.unpack("a2 H*", bytearray(b"ab\xde\xad")) == [b"ab", "dead"]
    with pytest.raises(TypeError, match=r"\.encode\(\)"):
        cl.unpack("C*", "text")


@needs_posix  # Windows counts CPU time too coarsely.
def test_a_million_floats_take_at_most_twice_as_long_as_struct():
    floats = [index / 8 for index in range(1_000_000)]
    data = struct.pack("=1000000f", *floats)
    for ours, theirs in [
        (lambda: cl.pack("f*", *floats), lambda: struct.pack("=1000000f", *floats)),
        (lambda: cl.unpack("f*", data), lambda: struct.unpack("=1000000f", data)),
    ]:
        # The best of interleaved runs in CPU time, so that a busy machine does not decide the result.
        rounds = [
            [timeit.timeit(each, timer=time.thread_time, number=1) for each in (ours, theirs)]
            for _ in range(9)
        ]
        our_best, their_best = map(min, zip(*rounds, strict=True))
        assert our_best <= 2 * their_best
