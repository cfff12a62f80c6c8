#!/usr/bin/env bash
# Checks the deployment with no container engine and no cluster. Everything listens on loopback.
#
#   docker/check.sh manifests   needs docker-compose, kubectl, kube-apiserver, etcd and haproxy
#   docker/check.sh image       needs buildah and mmdebstrap, and root
#   docker/check.sh             both
#
# Both need build/bin. The base image is kept in build/image, for the next run.
set -euo pipefail
cd "$(dirname "$0")/.."
PATH=${FPD_BIN:-$PWD/build/bin}:$PATH:/usr/sbin
unset "${!FPD_@}"

scratch=$(mktemp -d)
clean_up() {
  local status=$? job
  for job in $(jobs -p); do kill -KILL "$job" 2>/dev/null || true; done
  wait 2>/dev/null
  ((status == 0)) || tail -n 15 "$scratch"/*.log >&2 || true
  rm -rf "$scratch"
}
trap clean_up EXIT

report_pass() { echo "ok: $*"; }
fail() { echo "FAILED: $*" >&2 && exit 1; }

find_free_port() {
  python3 -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])'
}

wait_until() {
  local deadline=$((SECONDS + 120))
  until "$@" >"$scratch/wait_until.log" 2>&1; do
    ((SECONDS < deadline)) || fail "timed out waiting for: $*"
    sleep 0.5
  done
}

# expect_failure TEXT COMMAND...: the command must fail, with TEXT in its output.
expect_failure() {
  local output
  if output=$("${@:2}" 2>&1); then fail "expected to fail: ${*:2}"; fi
  [[ $output == *"$1"* ]] || fail "${*:2}: $output"
}

start_api_server() {
  local etcd peer port token
  etcd=http://127.0.0.1:$(find_free_port) peer=http://127.0.0.1:$(find_free_port) port=$(find_free_port)
  etcd --data-dir "$scratch/etcd" --listen-client-urls "$etcd" --advertise-client-urls "$etcd" \
    --listen-peer-urls "$peer" --initial-advertise-peer-urls "$peer" \
    --initial-cluster "default=$peer" >"$scratch/etcd.log" 2>&1 &

  token=$(fpd-server init "$scratch/api" 2>/dev/null)
  echo "$token,check,check,system:masters" >"$scratch/api/users.csv"
  kube-apiserver --etcd-servers "$etcd" --bind-address 127.0.0.1 --secure-port "$port" \
    --advertise-address 127.0.0.1 --endpoint-reconciler-type none \
    --service-cluster-ip-range 10.96.0.0/24 --authorization-mode RBAC \
    --tls-cert-file "$scratch/api/tls.crt" --tls-private-key-file "$scratch/api/tls.key" \
    --token-auth-file "$scratch/api/users.csv" --service-account-issuer fpd \
    --service-account-key-file "$scratch/api/tls.crt" \
    --service-account-signing-key-file "$scratch/api/tls.key" >"$scratch/api.log" 2>&1 &

  kubectl=(kubectl --kubeconfig /dev/null --cache-dir "$scratch/cache" --token "$token"
    --server "https://127.0.0.1:$port" --certificate-authority "$scratch/api/tls.crt")
  wait_until "${kubectl[@]}" get --raw /readyz
}

check_manifests() {
  docker-compose -f docker/compose.yaml config --quiet
  report_pass "the compose file is valid"

  start_api_server
  "${kubectl[@]}" apply -f docker/kubernetes/single/namespace.yaml >/dev/null
  local layout apply=("${kubectl[@]}" apply --dry-run=server --validate=strict --warnings-as-errors)
  for layout in single spread; do
    "${apply[@]}" -k docker/kubernetes/$layout >/dev/null
    report_pass "the API server accepts '$layout', under the restricted pod security standard"
  done
  sed s/livenessProbe/livelinessProbe/ docker/kubernetes/single/server.yaml >"$scratch/misspelled.yaml"
  expect_failure livelinessProbe "${apply[@]}" -n fpd -f "$scratch/misspelled.yaml"
  report_pass "and it refuses a misspelled field"

  FPD_LISTEN=127.0.0.1:50051 FPD_SECRETS=$scratch/api NAMESPACE=fpd haproxy -c \
    -C docker/kubernetes/spread -f haproxy.cfg -f replicas.cfg
  report_pass "HAProxy accepts its configuration"
}

buildah() {
  BUILDAH_ISOLATION=chroot BUILDAH_FORMAT=docker command buildah --storage-driver vfs \
    --root "$PWD/build/image/store" --runroot "$PWD/build/image/run" "$@"
}

# Debian 12 from this machine's own apt sources, so that no image registry is needed.
create_base_image() {
  local container sources=/etc/apt/sources.list.d/debian.sources
  [[ -f $sources ]] || sources=/etc/apt/sources.list
  mmdebstrap --quiet --variant=minbase bookworm "$scratch/base.tar" "$sources"
  container=$(buildah from scratch)
  buildah add --quiet "$container" "$scratch/base.tar" /
  buildah commit --quiet --rm "$container" localhost/fpd-base
}

# An image with this machine's micromamba, in place of the published one.
create_micromamba_image() {
  local container
  container=$(buildah from scratch)
  buildah add --quiet "$container" "$(command -v micromamba)" /bin/micromamba
  buildah commit --quiet --rm "$container" localhost/fpd-micromamba
}

build_image() {
  mkdir -p build/image
  buildah inspect --type image localhost/fpd-base >/dev/null 2>&1 || create_base_image
  buildah inspect --type image localhost/fpd-micromamba >/dev/null 2>&1 || create_micromamba_image
  # With the same paths and settings as in build/, what was compiled there is not compiled again.
  local unity
  unity=$(sed -n 's/^CMAKE_UNITY_BUILD:.*=//p' build/CMakeCache.txt)
  buildah build --pull-never --network host -f docker/Dockerfile -t localhost/fpd \
    --build-arg BASE=localhost/fpd-base --build-arg SOURCE="$PWD" --build-arg UNITY="${unity:-OFF}" \
    --build-arg MICROMAMBA=localhost/fpd-micromamba --build-arg MAMBA_SSL_VERIFY=/host-ca.crt \
    --volume "${SSL_CERT_FILE:-/etc/ssl/certs/ca-certificates.crt}:/host-ca.crt:ro" \
    --volume "$(ccache --get-config cache_dir):/ccache" --build-arg CCACHE_DIR=/ccache \
    --build-arg CCACHE_BASEDIR="$(ccache --get-config base_dir)" --build-arg CCACHE_MAXSIZE=0 \
    . >"$scratch/build.log" 2>&1
}

# Runs a command in $container, as the image's user and with its settings.
run_in_container() {
  buildah run --network host --volume "$scratch/data:/data" --volume "$scratch/secrets:/secrets" \
    --volume "$scratch/plant:/plant" --volume "$PWD/docker/demo:/demo:ro" "$container" -- "$@"
}

start_container() {
  container=$(buildah from --pull-never localhost/fpd)
  buildah config --env FPD_SECRETS=/secrets --env FPD_LISTEN="$FPD_SERVER" "$container"
  # shellcheck disable=SC2016
  run_in_container sh -c 'echo $$ >/plant/server.pid; exec timeout 300 fpd-server' \
    >>"$scratch/server.log" 2>&1 &
  server=$!
  wait_until run_in_container fpd-server health
}

stop_container() {
  kill "$(<"$scratch/plant/server.pid")"
  wait "$server"
  buildah rm "$container" >/dev/null
}

check_image() {
  build_image
  install -d -o 10001 -g 10001 -m 700 "$scratch"/{data,secrets,plant}
  container=$(buildah from --pull-never localhost/fpd)
  report_pass "the image is built: $(du -sh "$(buildah mount "$container")" | cut -f1) unpacked"
  [[ $(run_in_container id -u) == 10001 ]] || fail "the image runs as another user"
  # With nowhere to keep its data, even a server that failed this check would open no port.
  expect_failure --insecure run_in_container fpd-server --data /dev/null/data
  report_pass "it is not root, and does not serve without secrets"
  run_in_container bash /demo/init.sh /secrets /plant 2>"$scratch/init.log"
  buildah rm "$container" >/dev/null

  FPD_SERVER=127.0.0.1:$(find_free_port)
  export FPD_SERVER FPD_CA=$scratch/plant/tls.crt
  start_container
  expect_failure token fpd apply docker/demo/heater.yaml
  bash docker/demo/plant.sh "$scratch/plant" 3
  report_pass "it serves a plant outside over TLS, and only with a token"
  run_in_container env FPD_SERVER="$FPD_SERVER" bash /demo/plant.sh /plant 2
  report_pass "the demo plant runs in the image"

  FPD_TOKEN=$(<"$scratch/plant/token")
  export FPD_TOKEN
  fpd export heater >"$scratch/before.csv"
  (($(wc -l <"$scratch/before.csv") == 6)) || fail "the history does not hold the five steps"
  stop_container
  start_container
  fpd export heater | cmp - "$scratch/before.csv"
  stop_container
  report_pass "a new container on the same volume has the same history"
  buildah rmi localhost/fpd >/dev/null
}

case ${1:-both} in
  manifests) check_manifests ;;
  image) check_image ;;
  both) docker/check.sh manifests && docker/check.sh image ;;
  *) fail "usage: docker/check.sh [manifests|image]" ;;
esac
