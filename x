#!/usr/bin/env bash
# Builds, runs, tests and installs Tremula.
set -euo pipefail
shopt -s inherit_errexit

root=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
build=$(realpath -m "${CARGO_TARGET_DIR:-$root/target}")
# `./x arm` sets a target.
release=$build/${CARGO_BUILD_TARGET:+$CARGO_BUILD_TARGET/}release
processor=${CARGO_BUILD_TARGET:-$(uname -m)}

usage() {
    cat >&2 <<'END'
usage: ./x run [EXAMPLE | FILE.cpp [ARGUMENT...]]   build and run a Poplar program (default: stencil)
       ./x test                                     run all tests
       ./x arm [PART... | dist [FOLDER]]            build for 64-bit ARM, and test under qemu or pack; the parts are
                                                    crates, api, conformance and saved (default: those), and quick
       ./x bench [ARGUMENT...]                      run the benchmarks
       ./x accuracy                                 compare cycles with published measurements
       ./x conform [ARGUMENT...]                    `tremula conform`, built for the Poplar SDK in the environment
       ./x install PREFIX                           make an SDK tree that no longer needs this checkout
       ./x dist [FOLDER]                            pack that tree as a tarball and as a wheel (default: target/dist)
       ./x wheel [FOLDER]                           make only the wheel, as pip does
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

# Root installs what is missing; anyone else is told what to install.
require_packages() {
    [[ $# -gt 0 ]] || return 0
    [[ $EUID -eq 0 ]] || fail "this needs more tools: install the packages $*"
    apt-get update -qq
    apt-get install -qq -y --no-install-recommends "$@"
}

require_test_tools() {
    local missing=()
    command -v cmake >/dev/null || missing+=(cmake)
    command -v pkg-config >/dev/null || missing+=(pkg-config)
    command -v make >/dev/null || missing+=(make)
    command -v clang++ >/dev/null || missing+=(clang)
    command -v chromium >/dev/null || missing+=(chromium)
    command -v npm >/dev/null || missing+=(npm)
    python3 -c 'import ensurepip' 2>/dev/null || missing+=(python3-venv)
    command -v csmith >/dev/null || missing+=(csmith)
    [[ -d /usr/include/csmith ]] || missing+=(libcsmith-dev)
    if [[ $(uname -m) == x86_64 ]]; then
        echo '#include <errno.h>' | gcc -m32 -fsyntax-only -xc - 2>/dev/null || missing+=(gcc-multilib)
    else
        command -v i686-linux-gnu-gcc >/dev/null || missing+=(gcc-i686-linux-gnu libc6-dev-i386-cross)
        command -v qemu-i386 >/dev/null || missing+=(qemu-user)
    fi
    require_packages "${missing[@]}"
}

require_arm_tools() {
    local missing=()
    [[ $(uname -m) == x86_64 ]] || fail "this builds for ARM on an x86-64 host: here, run ./x test"
    command -v clang >/dev/null || missing+=(clang)
    command -v ld.lld >/dev/null || missing+=(lld)
    command -v qemu-aarch64 >/dev/null || missing+=(qemu-user)
    [[ -d /usr/aarch64-linux-gnu/include/c++ ]] || missing+=("libstdc++-$(g++ -dumpversion)-dev-arm64-cross")
    require_packages "${missing[@]}"
}

require_mpi() {
    local missing=()
    command -v mpirun.openmpi >/dev/null || missing+=(openmpi-bin)
    command -v mpirun.mpich >/dev/null || missing+=(mpich)
    [[ $(family_of mpicc.openmpi) ]] || missing+=(libopenmpi-dev)
    [[ $(family_of mpicc.mpich) ]] || missing+=(libmpich-dev)
    require_packages "${missing[@]}"
}

# Tests and benchmarks start MPI jobs, which must stay on this machine.
on_loopback() {
    # shellcheck source=/dev/null
    . "$root/cli/tests/ranks/loopback.sh"
}

require_bench_tools() {
    local missing=()
    command -v clang++ >/dev/null || missing+=(clang)
    command -v ld.lld >/dev/null || missing+=(lld)
    command -v qemu-riscv32 >/dev/null || missing+=(qemu-user)
    [[ $(g++ -print-file-name=libopenblas.so.0) == /* ]] || missing+=(libopenblas0)
    require_packages "${missing[@]}"
}

in_workspace() {
    (cd "$root" && CARGO_TARGET_DIR=$build cargo "$@")
}

# Building the examples gives dependencies the features that tests use, so one build serves both.
# shellcheck disable=SC2120 # with_poplar passes them.
build_all() {
    in_workspace build --release --lib --bins --examples "$@"
}

# Prints the binary interface of the MPI whose compiler is $1, if that works.
family_of() {
    case $("$1" -E -dM -include mpi.h -xc /dev/null 2>/dev/null) in
    *'define OPEN_MPI '*) echo openmpi ;;
    *'define MPICH_VERSION '*) echo mpich ;;
    esac
}

# Builds what `tremula mpi` loads for the family $1, with the compiler $2.
build_adapter() {
    local adapter=$build/release/tremula-$1.so stamp=$build/mpi/$1.stamp key
    local cargo=(--quiet --release --package tremula-mpi --target-dir "$build/mpi")
    key=$({ "$2" -show && cat "$root"/emulator/mpi/{Cargo.toml,src/*} "$root/Cargo.lock"; } | cksum)
    [[ ! -e $adapter || $(cat "$stamp" 2>/dev/null) != "$key" ]] || return 0
    echo "Building the adapter for $1" >&2
    rm -f "$adapter"
    # Cargo cannot tell that the bindings in its folder are those of another MPI.
    in_workspace clean --quiet --release --package mpi-sys --target-dir "$build/mpi" 2>/dev/null || true
    MPICC=$2 in_workspace rustc "${cargo[@]}" --features adapter --crate-type cdylib &&
        install -D "$build/mpi/release/libtremula_mpi.so" "$adapter" &&
        echo "$key" >"$stamp"
}

# One for each family of MPI that is installed. All else works without any.
build_adapters() {
    local compiler family built=
    for compiler in ${MPICC:+"$MPICC"} mpicc mpicc.openmpi mpicc.mpich; do
        family=$(family_of "$compiler")
        [[ $family && $built != *$family* ]] || continue
        built+=$family
        alone_in "$build/mpi" build_adapter "$family" "$compiler" ||
            echo "x: \`tremula mpi\` will not work with $family. Building for it needs libclang: install the package clang" >&2
    done
}

# Runs a command that builds for the Poplar SDK in the environment. cxx's generator must match its library.
with_poplar() (
    local version tools
    version=$(in_workspace pkgid cxx)
    tools=$build/cxxbridge-${version##*@}
    [[ -x $tools/bin/cxxbridge ]] ||
        cargo install --quiet --debug --config profile.dev.debug=false --root "$tools" "cxxbridge-cmd@${version##*@}"
    # Only the shim gets the SDK's headers, as a change of CPATH makes Cargo build other C again.
    export CXXBRIDGE=$tools/bin/cxxbridge POPLAR_INCLUDE_PATH=${CPATH:-}
    unset CPATH
    "$@"
)

build_poplar_backend() {
    with_poplar build_all --features tremula-hardware/sdk
}

# Runs a command while no other run of this script works on the folder $1.
alone_in() (
    mkdir -p "$1" || fail "cannot create $1"
    exec 9<"$1"
    flock 9
    "${@:2}"
)

# Puts the programs, headers and libraries into $1. Its compiler works from the user's cache.
copy_sdk() {
    local draft=$1/.tremula-draft library script
    rm -rf "$draft"
    mkdir -p "$draft"/{bin,include,lib/pkgconfig,poplibs/lib,share/tremula}
    install "$release"/{popc,pop-objdump,tremula} "$draft/bin"
    install "$release/libpoplar.so" "$draft/lib"
    [[ ${CARGO_BUILD_TARGET:-} ]] || build_adapters
    find "$release" -maxdepth 1 -name 'tremula-*.so' -exec install -t "$draft/lib" {} +
    for library in pva pvti poplar_test popsolver gcl gcl_ct; do
        ln -s libpoplar.so "$draft/lib/lib$library.so"
    done
    for library in poputil popops poplin popnn poprand popfloat; do
        ln -s ../../lib/libpoplar.so "$draft/poplibs/lib/lib$library.so"
        # The first release had them beside Poplar, where they would hide these.
        [[ ! -e $1/include/tremula/Library.hpp ]] || rm -rf "$1/include/$library" "$1/lib/lib$library.so"
    done
    rm -f "$1"/include/tremula/{Library,GraphTypes}.hpp
    cp -R "$root/poplar/include/." "$draft/include"
    cp -R "$root/poplar/poplibs/include" "$draft/poplibs"
    cp -R "$root/poplar/sdk/cmake" "$draft/lib"
    cp -R "$root/editors/vscode" "$draft/share/tremula"
    cp "$root"/poplar/sdk/*.pc "$draft/lib/pkgconfig"
    script=$(<"$root/poplar/sdk/environment.sh")
    printf '%s\n' "${script%@PREFIX@*}'${1//\'/\'\\\'\'}'${script#*@PREFIX@}" >"$draft/enable.sh"
    # Only whole files are linked into place, and programs that are running keep the old ones.
    cp -RPl --remove-destination "$draft/." "$1"
    rm -rf "$draft"
}

enable() {
    # shellcheck source=/dev/null
    . "$1/enable.sh"
}

# Builds the Poplar program $1 as $2.
compile() {
    g++ -std=c++17 -O2 "$1" -o "$2" -lpoplar -lpopops -lpoputil -pthread
}

# Adds the pinned clang, the tile runtime, the common library codelets and the licences.
install_sdk() {
    copy_sdk "$1"
    "$1/bin/popc" --install "$1"
    python3 "$root/poplar/sdk/licences.py" "$1"
    enable "$1"
    compile "$root/poplar/sdk/warm.cpp" "$1/.tremula-draft"
    TREMULA_CACHE=$1/lib/tremula "$1/.tremula-draft"
    rm "$1/.tremula-draft"
}

# Packs the SDK tree $1 as a tarball in the folder $2, and prints its path.
pack_tarball() {
    local name=${1##*/}
    tar --create --gzip --sort=name --owner=0 --group=0 --mode=go+rX,go-w \
        --file="$1.tar.gz" --directory="$1/.." "$name"
    mv "$1.tar.gz" "$2"
    echo "$2/$name.tar.gz"
}

# Runs the maturin that pyproject.toml names. When pip is the caller, it has installed that already.
maturin() {
    local pin tools=$build/maturin
    pin=$(grep -o 'maturin==[0-9.]*' "$root/pyproject.toml")
    if [[ $(PATH=$tools/bin:$PATH command maturin --version 2>/dev/null) != "${pin/==/ }" ]]; then
        python3 -m pip install --quiet --upgrade --target "$tools" "$pin"
    fi
    (cd "$root" && PATH=$tools/bin:$PATH CARGO=$root/python/packaging/cargo CARGO_TARGET_DIR=$build command maturin "$@")
}

# Packs the Python package with the SDK tree $1 as a wheel in the folder $2, and prints its path.
pack_wheel() {
    local data=$root/target/wheel/platlib link wheel command=(maturin build --release --out "$1.wheel")
    rm -rf "$data"
    mkdir -p "$data/tremula"
    cp -RPl "$1" "$data/tremula/sdk" 2>/dev/null || cp -RPT "$1" "$data/tremula/sdk"
    cp "$root/python/packaging/_tremula_commands.py" "$data"
    # A wheel cannot hold links. Only the linker needs these, and it reads scripts too.
    find "$data" -type l -lname '*libpoplar.so' -print0 | while read -rd '' link; do
        echo "INPUT($(readlink "$link"))" >"$link.script"
        mv "$link.script" "$link"
    done
    if [[ -n ${TREMULA_WITH_POPLAR:-} ]]; then
        with_poplar "${command[@]}" --auditwheel skip >&2
    else
        "${command[@]}" >&2
    fi
    rm -rf "$data"
    wheel=$(ls "$1.wheel")
    mv "$1.wheel/$wheel" "$2"
    echo "$2/$wheel"
}

# Makes each of the forms that follow the folder $1 there, and prints their paths.
pack() {
    local tree form
    tree=$1/.tremula-draft/$("$release/tremula" --version | tr ' ' -)-${processor%%-*}-linux
    rm -rf "$1/.tremula-draft"
    alone_in "$tree" install_sdk "$tree" >&2
    sed "s/@PREFIX@/''/" "$root/poplar/sdk/environment.sh" >"$tree/enable.sh"
    cp -R "$root"/{README.md,CHANGELOG.md,LICENSE-*,docs,examples} "$tree/share/doc/tremula"
    find "$tree" \( -name '*.lock' -o -name tremula-trimmed -o -path '*/docs/check' \) -delete
    for form in "${@:2}"; do
        alone_in "$root/target/wheel" "pack_$form" "$tree" "$1"
    done
    rm -rf "$1/.tremula-draft"
}

run() {
    local source=${1:-stencil} program
    [[ $source == *.cpp ]] || source=$root/examples/$source.cpp
    [[ -f $source ]] || fail "there is no program $source"
    build_all
    alone_in "$build/sdk" copy_sdk "$build/sdk"
    enable "$build/sdk"
    mkdir -p "$build/programs"
    program=$build/programs/$(basename "$source" .cpp)
    compile "$(realpath "$source")" "$program.$$"
    mv "$program.$$" "$program"
    exec "$program" "${@:2}"
}

# Runs two functions at once with the same arguments. The second's output is held until the first has ended.
side_by_side() {
    local held first second status=0
    held=$(mktemp)
    # In a job, unlike on the left of ||, `set -e` still applies.
    "$1" "${@:3}" &
    first=$!
    "$2" "${@:3}" >"$held" 2>&1 &
    second=$!
    wait "$first" || status=$?
    wait "$second" || status=$?
    cat "$held"
    rm "$held"
    return "$status"
}

build_tests() {
    in_workspace build --release --lib --bins --examples --tests
}

prepare_mpi() {
    require_mpi
    build_adapters
}

test_crates() {
    in_workspace test --release --workspace
}

test_api() {
    enable "$1/sdk"
    "$root/poplar/tests/run" "$1/api"
    build_poplar_backend
    "$root/backend/hardware/tests/run" "$release" "$1/api"
}

test_installation() {
    "$root/poplar/tests/installed" "$1/sdk" "$1/installed"
    "$root/python/tests/run" "$1"/*.whl "$1/python"
    EXCHANGES=$build/release/examples/exchanges PYTHONDONTWRITEBYTECODE=1 \
        "$1/python/venv/bin/python" -m pytest --quiet -p no:cacheprovider "$root/cli/tests/ranks"
    PATH=$1/python/venv/bin:$PATH "$root/docs/check" "$1/sdk" "$1/manual"
}

# This changes the module in the build folder, so nothing may run beside it.
test_python_on_poplar() (
    enable "$1/sdk"
    with_poplar build_all --features tremula-python/poplar
    "$root/python/tests/run" --loopback "$release/lib_native.so" "$1/python"
)

# Tests the SDK as users get it: from the tarball and the wheel, in another place. The space is part of the test.
test_sdk() {
    local place="$build/test sdk"
    rm -rf "$place"
    alone_in "$place" pack "$place" tarball wheel >/dev/null
    mkdir "$place/sdk"
    tar --extract --file="$(echo "$place"/*.tar.gz)" --strip-components=1 --directory="$place/sdk"
    side_by_side test_api test_installation "$place"
    test_python_on_poplar "$place"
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
    on_loopback
    side_by_side build_tests prepare_mpi
    side_by_side test_crates test_sdk
    ;;
arm)
    [[ "${*:2} " =~ ^((quick|crates|api|conformance|saved)?\ )+$ || ($2 == dist && $# -le 3) ]] || usage
    require_tools
    require_arm_tools
    [[ ${2:-} == dist || ${*:2} == quick ]] || require_test_tools
    exec "$root/cross/arm" "${@:2}"
    ;;
bench)
    require_tools
    require_bench_tools
    require_mpi
    on_loopback
    build_all
    alone_in "$build/sdk" copy_sdk "$build/sdk"
    enable "$build/sdk"
    in_workspace bench --bench '*' -- "${@:2}"
    ;;
accuracy)
    require_tools
    build_all
    "$release/tremula-accuracy"
    ;;
conform)
    require_tools
    command -v popc >/dev/null || fail "there is no Poplar SDK in the environment: source its enable script first"
    build_poplar_backend
    exec "$release/tremula" conform "${@:2}"
    ;;
install)
    [[ $# -eq 2 ]] || usage
    require_tools
    prefix=$(realpath -m "$2")
    [[ $prefix != *:* ]] || fail "search paths cannot hold the colon in $prefix"
    build_all
    alone_in "$prefix" install_sdk "$prefix"
    echo "Installed. To use it: . $(printf %q "$prefix/enable.sh")"
    ;;
dist | wheel)
    [[ $# -le 2 ]] || usage
    require_tools
    folder=$(realpath -m "${2:-$build/dist}")
    build_all
    forms=(wheel)
    [[ $1 == wheel ]] || forms+=(tarball)
    alone_in "$folder" pack "$folder" "${forms[@]}"
    ;;
*)
    usage
    ;;
esac
