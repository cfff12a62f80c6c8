#!/usr/bin/env bash
# Installs GCC 16 and CMake 4.4, which Debian 12 lacks, from conda-forge. Requires micromamba.
#
# Usage: install_toolchain.sh PREFIX    and then put PREFIX/bin first on PATH
set -euo pipefail
prefix=$(realpath -m "${1:?usage: install_toolchain.sh PREFIX}")
machine=$(uname -m)
platform=linux-${machine/x86_64/64}

# CMake has its own environment. In the compiler's, its OpenSSL would shadow Debian's.
micromamba create -y -q -p "$prefix/gcc" -c conda-forge "gxx_impl_$platform=16"
micromamba create -y -q -p "$prefix/cmake" -c conda-forge cmake=4.4

mkdir -p "$prefix/bin"
ln -sf "$prefix"/cmake/bin/{cmake,cpack,ctest} "$prefix/bin"
# --sysroot=/ selects Debian's C library and headers instead of conda-forge's.
for name in cc c++ gcc g++; do
  printf '#!/bin/sh\nexec "%s" --sysroot=/ "$@"\n' \
    "$prefix/gcc/bin/$machine-conda-linux-gnu-$name" >"$prefix/bin/$name"
  chmod +x "$prefix/bin/$name"
done
