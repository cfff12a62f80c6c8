#!/usr/bin/env bash
# Runs HAProxy on the files in this directory, and reloads it when they change, since it reads the
# map only at start-up. If a reload fails, the previous configuration stays in force.
set -euo pipefail
cd "$(dirname "$0")"
read_configuration() { cat haproxy.cfg replicas.cfg environments.map; }

loaded=$(read_configuration)
haproxy -W -db -f haproxy.cfg -f replicas.cfg &
proxy=$!
trap 'kill $proxy' TERM INT USR1

while sleep 0.5 && kill -0 $proxy 2>/dev/null; do
  if latest=$(read_configuration) && [[ $latest != "$loaded" ]]; then
    loaded=$latest
    kill -USR2 $proxy
  fi
done
wait $proxy
