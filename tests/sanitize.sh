#!/bin/bash
# Builds the extension and the test driver under AddressSanitizer, then ThreadSanitizer, and runs a
# threaded workload on each. Any report fails it. Needs Linux and GCC; PYTHON picks the interpreter.
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
python=$("${PYTHON:-python}" -c 'import sys; print(sys.executable)')
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# CPython frees little at exit, so a leak check would report only its memory. soak.py looks for leaks.
export ASAN_OPTIONS=detect_leaks=0:detect_stack_use_after_return=1 TSAN_OPTIONS=halt_on_error=1

for pair in address:asan thread:tsan; do
    sanitizer=${pair%:*}
    folder=$work/$sanitizer
    export PYTHONPATH=$folder:$root:$root/tests
    "$python" - "$root" "$folder" "-fsanitize=$sanitizer" -g -O1 <<'PYTHON'
import runpy, subprocess, sys, sysconfig
import driver

root, folder, *flags = sys.argv[1:]
driver.build(folder, *flags)
runpy.run_path(f"{root}/cdefs/build.py")["builder"].emit_c_code(source := f"{folder}/_clbind.c")
flags += ["-shared", "-fPIC", "-I" + sysconfig.get_path("include")]
subprocess.run(["cc", *flags, source, "-o", f"{folder}/_clbind.abi3.so"], check=True)
PYTHON

    # Older sanitizers cannot start under the address randomisation of newer kernels.
    fixed_addresses=(setarch -R)
    setarch -R true 2>/dev/null || fixed_addresses=()
    # With Python's own allocator, an overrun of a bytes object would go unseen.
    "${fixed_addresses[@]}" env PYTHONMALLOC=malloc LD_PRELOAD="$(cc -print-file-name="lib${pair#*:}.so")" \
        CLBIND_LIBRARY="$folder/libclbind_test_driver.so" "$python" "$root/tests/driver/workload.py"
    echo "$sanitizer: clean"
done
