"""The OpenCL objects. A child that returns its parent imports that module whole, to break the cycle."""

from . import platform as platform  # the root of the cycle, so that any module may be imported first
