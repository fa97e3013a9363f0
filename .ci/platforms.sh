# Sourced by .ci/run. Each make_ function sets up another platform in a new folder, and writes bin/python there.

# Unpacks packages of a Debian release, with all that they need, into FOLDER/root. The system is left alone.
unpack_debian() {
    local folder=$1 release=$2 architecture=$3 mirror archive
    mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' | grep -v security | sed -n 1p)
    mkdir -p "$folder"/{root,apt/{lists/partial,archives/partial,none}}
    : >"$folder/apt/status"
    echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $release main" >"$folder/apt/list"
    local apt=(apt-get -qq -o Dir::Etc::sourcelist="$folder/apt/list" -o Dir::Etc::sourceparts="$folder/apt/none"
        -o Dir::State::status="$folder/apt/status" -o Dir::State::lists="$folder/apt/lists" -o Dir::Cache="$folder/apt"
        -o Debug::NoLocking=1 -o APT::Architecture="$architecture" -o APT::Architectures="$architecture")
    "${apt[@]}" update
    "${apt[@]}" install --download-only --no-install-recommends "${@:4}"
    for archive in "$folder"/apt/archives/*.deb; do dpkg -x "$archive" "$folder/root"; done
}

# Writes the script FILE from the standard input.
write_script() {
    mkdir -p "$(dirname "$1")"
    { echo '#!/bin/bash' && cat; } >"$1"
    chmod +x "$1"
}

# Makes clbind's wheel for another platform in FOLDER/wheel: FOLDER TAG MODULE COMPILER [OPTIONS].
cross_wheel() {
    local folder=$1 unpacked
    rm -rf "$folder"/{unpacked,wheel}
    "$python" -c "import runpy, sys; runpy.run_path('cdefs/build.py')['builder'].emit_c_code(sys.argv[1])" "$folder/_clbind.c"
    "$python" -m wheel unpack -d "$folder/unpacked" "$work"/dist/*.whl
    unpacked=$(echo "$folder"/unpacked/*)
    rm "$unpacked/_clbind.abi3.so"
    "$4" -shared -fPIC -O2 -DPy_LIMITED_API=0x030B0000 -o "$unpacked/$3" "$folder/_clbind.c" "${@:5}"
    mkdir "$folder/wheel"
    "$python" -m wheel pack -d "$folder/wheel" "$unpacked"
    "$python" -m wheel tags --remove --platform-tag "$2" "$folder"/wheel/*.whl
}

# Python for Windows, in a virtual environment with the README's extras. MinGW stands in for MSVC.
make_wine() {
    local folder=$1 base=$1/base
    micromamba create -y -q -p "$base" --platform win-64 -c conda-forge python=3.11
    rm -rf "${base:?}"/{lib,bin} # Packages for any platform land there, and lib would hide Lib.
    # NumPy needs the real ucrtbase. Wine's own OpenCL.dll would lead to the host's drivers. Python needs pipes.
    write_script "$folder/bin/wine" <<END
set -o pipefail
export WINEPREFIX="$folder/prefix" WINEDEBUG=-all WINEDLLOVERRIDES='ucrtbase=n,b;opencl=n;winedbg.exe,mscoree,mshtml=d'
export WINEPATH='Z:$base/Library/bin'
unset OCL_ICD_VENDORS DISPLAY WAYLAND_DISPLAY
wine "\$@" </dev/null 2>&1 | cat
END
    write_script "$folder/bin/python" <<<"exec '$folder/bin/wine' '$folder/venv/Scripts/python.exe' \"\$@\""
    "$folder/bin/wine" winecfg -v win10
    "$folder/bin/wine" "$base/python.exe" -m venv "Z:$folder/venv"
}

install_on_wine() {
    local folder=$work/wine
    once wine make_wine
    cross_wheel "$folder" win_amd64 _clbind.pyd x86_64-w64-mingw32-gcc -DMS_WIN64 -I"$folder/base/include" "$folder/base/python3.dll"
    rm -rf "$folder"/venv/Lib/site-packages/clbind*
    "$folder/bin/python" -m pip install --no-compile "Z:$(echo "$folder"/wheel/*.whl)[cpu,test]"
    # Wine 8 lacks the SIO_BSP_HANDLE_SELECT that trio asks for when it starts.
    sed -i 's/which=WSAIoctls.SIO_BSP_HANDLE_SELECT/which=WSAIoctls.SIO_BASE_HANDLE/' "$folder/venv/Lib/site-packages/trio/_core/_io_windows.py"
}

# Debian's Python and PoCL for 64-bit ARM, under qemu.
make_aarch64() {
    local folder=$1 root=$1/root
    unpack_debian "$folder" bookworm arm64 python3 libpython3-dev pocl-opencl-icd ocl-icd-libopencl1
    # PoCL starts a linker, and the tests start a compiler and Python. The host must be able to run each.
    write_script "$folder/bin/ld" <<'END'
unset LD_LIBRARY_PATH
exec aarch64-linux-gnu-ld "$@" -L"$(dirname "$(aarch64-linux-gnu-gcc -print-libgcc-file-name)")" -L/usr/aarch64-linux-gnu/lib
END
    write_script "$folder/bin/cc" <<<'unset LD_LIBRARY_PATH; exec aarch64-linux-gnu-gcc "$@"'
    write_script "$folder/bin/python" <<END
export PYTHONHOME="$root/usr" PATH="$folder/bin:\$PATH" POCL_CACHE_DIR="$folder/cache"
export OCL_ICD_VENDORS="\${OCL_ICD_VENDORS:-libpocl.so.2}"
exec qemu-aarch64 -cpu cortex-a72 -L "$root" -E LD_LIBRARY_PATH="$root/usr/lib/aarch64-linux-gnu:$root/lib/aarch64-linux-gnu" \\
    -0 "$folder/bin/python" "$root/usr/bin/python3.11" "\$@"
END
}

install_on_aarch64() {
    local folder=$work/aarch64 root=$work/aarch64/root
    once aarch64 make_aarch64
    cross_wheel "$folder" manylinux2014_aarch64 _clbind.abi3.so aarch64-linux-gnu-gcc \
        -I"$root/usr/include/python3.11" -idirafter "$root/usr/include"
    "$python" -m pip install --upgrade --target "$root/usr/lib/python3/dist-packages" --python-version 3.11 --only-binary=:all: \
        --platform manylinux_2_28_aarch64 --platform manylinux2014_aarch64 \
        "$(echo "$folder"/wheel/*.whl)[conformance]" hypothesis trio uvloop pillow
}

# Mesa's rusticl on llvmpipe. It needs a newer C library, so the main environment's Python runs on Debian 13's.
make_rusticl() {
    local folder=$1 libraries=$1/root/usr/lib/x86_64-linux-gnu
    unpack_debian "$folder" trixie amd64 mesa-opencl-icd
    ln -s . "$folder/root/usr/lib/lib" # rusticl looks for clang's headers there.
    ln -s "$work"/venv/{lib,pyvenv.cfg} "$folder"
    write_script "$folder/bin/python" <<END
export RUSTICL_ENABLE=llvmpipe OCL_ICD_VENDORS="\${OCL_ICD_VENDORS:-libRusticlOpenCL.so.1}"
exec "$libraries/ld-linux-x86-64.so.2" --library-path "$libraries" --argv0 "$folder/bin/python" "$(realpath "$python")" "\$@"
END
}
