"""The subs that every Perl case begins with."""

import clbind as cl


def show(label, *values):
    words = (bytes(v).decode() if isinstance(v, bytes | bytearray | memoryview) else str(v) for v in values)
    print(f"{label}:", " ".join(words))


def hexed(data):
    return cl.unpack("H*", data)[0]


def kind(value):
    return type(value).__name__


def yes(value):
    return "yes" if value else "no"
