import sysconfig

from setuptools import setup

# A free-threaded Python cannot load an abi3 module, so it gets a wheel of its own.
abi3 = {} if sysconfig.get_config_var("Py_GIL_DISABLED") else {"py_limited_api": "cp311"}
setup(cffi_modules=["cdefs/build.py:builder"], options={"bdist_wheel": abi3})
