#!/usr/bin/env bash
# run.sh [spec|log|step|all] [SECONDS]: fuzzes each target for SECONDS. `./dev fuzz` calls it. The
# corpora persist in build/fuzz, where a failing input is also saved.
set -euo pipefail
cd "$(dirname "$0")/../.."
targets=("${1:-all}") seconds=${2:-60}
[[ ${targets[0]} == all ]] && targets=(spec log step)

# Debian's Abseil was built by GCC 12, whose name mangling matches Clang 17's.
cmake -S . -B build/fuzz -G Ninja --log-level=WARNING -DCMAKE_UNITY_BUILD=ON \
  -DCMAKE_C_COMPILER=clang-22 -DCMAKE_CXX_COMPILER=clang++-22 \
  -DCMAKE_CXX_FLAGS="-fclang-abi-compat=17 --gcc-install-dir=$GCC_INSTALL_DIRECTORY" \
  -DFPD_SANITIZE=fuzzer-no-link,address,undefined

for target in "${targets[@]}"; do
  cmake --build build/fuzz --parallel "$(nproc)" --target "${target}_fuzzer"
  corpus=build/fuzz/corpus/$target
  mkdir -p "$corpus"
  [[ ! -d tests/fuzz/seeds/$target ]] || cp tests/fuzz/seeds/"$target"/* "$corpus"
  "build/fuzz/bin/${target}_fuzzer" -max_total_time="$seconds" -timeout=20 -verbosity=0 -print_funcs=0 \
    -print_final_stats=1 -artifact_prefix="build/fuzz/$target-" "$corpus"
done
