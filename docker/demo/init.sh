#!/usr/bin/env bash
# init.sh SECRETS PLANT: on the first run, creates the server's secrets and a token for the plant.
set -euo pipefail
secrets=$1 plant=$2
[[ -s $plant/token ]] && exit

umask 077
# A container's output is logged, so the admin token is discarded. `tokens add` creates another.
[[ -f $secrets/tokens ]] || fpd-server init "$secrets" --host server >/dev/null
cp "$secrets/tls.crt" "$plant/"
fpd-server tokens add plant --secrets "$secrets" --role operate --environment heater >"$plant/token"
