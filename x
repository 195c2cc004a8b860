#!/usr/bin/env bash
# Builds, runs, tests and installs Tremula.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
build=$(realpath -m "${CARGO_TARGET_DIR:-$root/target}")

usage() {
    cat >&2 <<'END'
usage: ./x run [EXAMPLE | FILE.cpp [ARGUMENT...]]   build and run a Poplar program (default: stencil)
       ./x test                                     run all tests
       ./x bench [ARGUMENT...]                      run the benchmarks
       ./x install PREFIX                           make an SDK tree that no longer needs this checkout
END
    exit 2
}

fail() {
    echo "x: $1" >&2
    exit 1
}

require_tools() {
    command -v cargo >/dev/null || fail "cargo is missing: install Rust with rustup"
    command -v g++ >/dev/null || fail "g++ is missing: install the package g++"
    python3 -m pip --version >/dev/null 2>&1 || fail "pip is missing: install the package python3-pip"
}

# Root installs what the tests lack; anyone else is told what to install.
require_test_tools() {
    local missing=()
    command -v cmake >/dev/null || missing+=(cmake)
    command -v make >/dev/null || missing+=(make)
    command -v clang++ >/dev/null || missing+=(clang)
    command -v csmith >/dev/null || missing+=(csmith)
    [[ -d /usr/include/csmith ]] || missing+=(libcsmith-dev)
    echo '#include <errno.h>' | gcc -m32 -fsyntax-only -xc - 2>/dev/null || missing+=(gcc-multilib)
    [[ ${#missing[@]} -gt 0 ]] || return 0
    [[ $EUID -eq 0 ]] || fail "the tests need more tools: install the packages ${missing[*]}"
    apt-get update -qq
    apt-get install -qq -y --no-install-recommends "${missing[@]}"
}

in_workspace() {
    (cd "$root" && CARGO_TARGET_DIR=$build cargo "$@")
}

# Fills $1 with the programs, headers and libraries. Its compiler works from the user's cache.
make_sdk() {
    local prefix=$1 library
    mkdir -p "$prefix"/{bin,include,lib/cmake/{poplar,poplibs}} || fail "cannot create $prefix"
    # Building the examples gives dependencies the features that tests use, so one build serves both.
    in_workspace build --release --lib --bins --examples
    install "$build"/release/{popc,tremula} "$prefix/bin"
    install "$build/release/libpoplar.so" "$prefix/lib"
    for library in poputil popops poplin popnn poprand popfloat pvti gcl gcl_ct; do
        ln -sf libpoplar.so "$prefix/lib/lib$library.so"
    done
    cp -R "$root/poplar/include/." "$prefix/include"
    cp "$root"/poplar/sdk/poplar-config*.cmake "$prefix/lib/cmake/poplar"
    cp "$root/poplar/sdk/poplibs-config.cmake" "$prefix/lib/cmake/poplibs"
    {
        echo "# Source this file to build and run Poplar programs with Tremula."
        echo "TREMULA_SDK='${prefix//\'/\'\\\'\'}'"
        cat "$root/poplar/sdk/environment.sh"
    } >"$prefix/enable.sh"
}

enable() {
    # shellcheck source=/dev/null
    . "$1/enable.sh"
}

# Builds the Poplar program $1 as $2.
compile() {
    g++ -std=c++17 -O2 "$1" -o "$2" -lpoplar -lpopops -lpoputil -pthread
}

# Adds the pinned clang, the tile runtime and the common library codelets, ready compiled.
install_sdk() {
    make_sdk "$1"
    enable "$1"
    popc --install "$1"
    compile "$root/poplar/sdk/warm.cpp" "$build/warm"
    TREMULA_CACHE=$1/lib/tremula "$build/warm"
}

run() {
    local source=${1:-stencil} program
    [[ $source == *.cpp ]] || source=$root/examples/$source.cpp
    [[ -f $source ]] || fail "there is no program $source"
    make_sdk "$build/sdk"
    enable "$build/sdk"
    program=$build/sdk/$(basename "$source" .cpp)
    compile "$(realpath "$source")" "$program"
    exec "$program" "${@:2}"
}

[[ $# -gt 0 ]] || usage
case $1 in
run)
    require_tools
    run "${@:2}"
    ;;
test)
    require_tools
    require_test_tools
    in_workspace test --release --workspace
    # The space in the name is part of the test.
    rm -rf "$build/test sdk"
    install_sdk "$build/test sdk"
    "$root/poplar/tests/run" "$build/test sdk/tests"
    ;;
bench)
    require_tools
    make_sdk "$build/sdk"
    enable "$build/sdk"
    in_workspace bench --bench '*' "${@:2}"
    ;;
install)
    [[ $# -eq 2 ]] || usage
    require_tools
    install_sdk "$(realpath -m "$2")"
    echo "Installed. To use it: . $(printf %q "$TREMULA_SDK/enable.sh")"
    ;;
*)
    usage
    ;;
esac
