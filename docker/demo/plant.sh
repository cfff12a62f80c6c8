#!/usr/bin/env bash
# plant.sh CREDENTIALS [STEPS]: a simulated heater, stepped once a second through `fpd run`. Its
# setpoint changes every two minutes.
set -euo pipefail
FPD_TOKEN=$(<"$1/token")
export FPD_TOKEN FPD_CA=$1/tls.crt
steps=${2:--1}

coproc controller { fpd run "$(dirname "$0")/heater.yaml"; }
temperature=21
for ((step = 0; step != steps; step++)); do
  setpoint=$((step / 120 % 2 ? 55 : 45))
  echo "{\"state\": [$temperature], \"setpoint\": [$setpoint]}" >&"${controller[1]}"
  read -r decision <&"${controller[0]}"
  [[ $decision =~ \"action\":\ ?\[([^]]+)\] ]]
  power=${BASH_REMATCH[1]}
  printf 'step %d: %.1f degrees, setpoint %d, power %.0f%%\n' "$step" "$temperature" "$setpoint" "$power"
  temperature=$(awk -v t="$temperature" -v power="$power" -v noise=$((RANDOM % 201 - 100)) \
    'BEGIN { print t + (21 + 0.6 * power - t) / 20 + noise / 1000 }')
  sleep 1
done
