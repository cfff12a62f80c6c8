#!/usr/bin/env bash
# Builds the .deb, the wheel and the source distribution into build/packages, from a copy of the
# working tree. Then deletes that copy's build tree, and runs a control loop with each installation method.
#
# Usage: build.sh [PYTHON...]   to check further interpreters that have grpcio, NumPy and setuptools
set -euo pipefail
cd "$(dirname "$0")/../.."

packages=$PWD/build/packages
scratch=$(mktemp -d)
server=
trap '[[ -z $server ]] || { kill "$server" && wait "$server"; } || true; rm -rf "$scratch"' EXIT
unset "${!FPD_@}" PYTHONPATH
export CCACHE_BASEDIR=$scratch CCACHE_NOHASHDIR=1 CMAKE_GENERATOR=Ninja
export CMAKE_BUILD_PARALLEL_LEVEL=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}

# Shows a command's output only if it fails.
run_quietly() {
  "$@" >"$scratch/log" 2>&1 || { cat "$scratch/log" && echo "failed: $*" && exit 1; } >&2
}

copy_tree() {
  mkdir "$scratch/fpd"
  git ls-files -z --cached --others --exclude-standard |
    tar -c --null --ignore-failed-read -T - | tar -x -C "$scratch/fpd"
  cd "$scratch/fpd"
  git init -q -b main
  git add -A
  git -c user.name=fpd -c user.email= -c commit.gpgsign=false commit -q -m "The working tree"
}

build_packages() {
  rm -rf "$packages"
  run_quietly cmake -S . -B build -DCMAKE_UNITY_BUILD=ON -DFPD_TESTS=OFF
  run_quietly cmake --build build --target fpd fpd-server
  run_quietly cmake --install build --prefix "$scratch/prefix"
  run_quietly cpack --config build/CPackConfig.cmake -B build/packages
  run_quietly /usr/bin/python3 -m build --no-isolation --outdir "$packages" client/python
  cp build/packages/*.deb "$packages"
  git clone -q --bare . "$scratch/fpd.git"
  cd "$scratch"
  rm -rf fpd
}

# The build machine's system libstdc++ may be newer than Debian's, which would hide a dependency on
# it. So the installed programs run with the one from Debian's package first on the library path.
check_runtime() {
  run_quietly apt-get download libstdc++6 libgcc-s1
  local package program rpath
  for package in lib*.deb; do dpkg-deb --extract "$package" debian; done
  debian_library_path=$(find "$scratch/debian" -name 'lib*.so.?' -printf '%h\n' | paste -sd:)
  for program in {root/usr,prefix}/bin/{fpd,fpd-server}; do
    rpath=$(objdump -p "$program" | awk '$1 ~ /^R(UN)?PATH$/ { print $2 }')
    run_quietly test "$rpath" = "\$ORIGIN/../lib/fpd"
    run_quietly env LD_LIBRARY_PATH="$debian_library_path" "$program" --version
  done
  echo "ok: the installed programs start with Debian's $(echo libstdc++6_*.deb)"
}

# Runs the systemd unit's command from the unpacked .deb, which leaves this system unchanged.
serve_from_deb() {
  PATH=$scratch/root/usr/bin:$PATH
  local -x LD_LIBRARY_PATH=$debian_library_path
  local command line
  command=$(sed -n 's/^ExecStart=//p' root/usr/lib/systemd/system/fpd.service)
  exec 3< <(FPD_DATA=data FPD_LISTEN=127.0.0.1:0 exec "root$command" 2>server.log)
  server=$!
  read -r -t 60 -u 3 line || { cat server.log >&2 && exit 1; }
  export FPD_SERVER=${line#listening on }
  run_quietly fpd status
  run_quietly fpd simulate root/usr/share/doc/fpd/examples/helicopter.yaml
  echo "ok: the .deb serves"
}

# check_cpp DESCRIPTION CMAKE_ARGUMENT...
check_cpp() {
  rm -rf plant
  run_quietly cmake -S "$examples/cpp" -B plant "${@:2}"
  run_quietly cmake --build plant
  run_quietly plant/plant "$examples/cpp/heater.yaml"
  echo "ok: C++ by $1"
}

# check_python DESCRIPTION PYTHON REQUIREMENT
check_python() {
  rm -rf site
  run_quietly "$2" -m pip install --no-index --no-build-isolation --no-deps --target site "$3"
  run_quietly env PYTHONPATH=site "$2" "$examples/quickstart.py"
  echo "ok: $2 from $1"
}

copy_tree
build_packages
run_quietly apt-get install --simulate "$packages"/*.deb
dpkg-deb --extract "$packages"/*.deb root
check_runtime
serve_from_deb
examples=$scratch/root/usr/share/doc/fpd/examples

check_cpp "find_package, from the .deb" -DCMAKE_PREFIX_PATH="$scratch/root/usr"
check_cpp "find_package, from cmake --install" -DCMAKE_PREFIX_PATH="$scratch/prefix"
check_cpp FetchContent -DFPD_GIT="file://$scratch/fpd.git" -DCMAKE_UNITY_BUILD=ON \
  -DCMAKE_CXX_COMPILER_LAUNCHER=ccache

run_quietly env PYTHONPATH=root/usr/lib/python3/dist-packages /usr/bin/python3 "$examples/quickstart.py"
echo "ok: /usr/bin/python3 from the .deb"
for python in /usr/bin/python3 "$@"; do
  check_python "the wheel" "$python" "$packages"/*.whl
  check_python "the source distribution" "$python" "$packages"/*.tar.gz
  check_python git "$python" "git+file://$scratch/fpd.git#subdirectory=client/python"
done
ls "$packages"/*
