#!/usr/bin/env bash
# Warms a simulated heater with curl and jq.
#
#   fpd-server --http 127.0.0.1:8080 &
#   ./heater.sh http://127.0.0.1:8080
#
# For a server with --secrets, set FPD_TOKEN and FPD_CA.
set -euo pipefail
server=${1:?give the URL of the server}

# post_request PATH TYPE posts standard input. The token is kept off the command line, which other
# users can read.
post_request() {
  curl --silent --show-error --fail-with-body --max-time 5 ${FPD_CA:+--cacert "$FPD_CA"} \
    --header @<(echo "Authorization: ${FPD_TOKEN:+Bearer $FPD_TOKEN}") \
    --header "Content-Type: application/$2" --data-binary @- "${server%/}/v1/$1"
}

opened=$(post_request open yaml <"$(dirname "$0")/heater.yaml") ||
  { echo "$opened" >&2 && exit 1; }
session="environment=http-heater&session=$(jq -r .session.name <<<"$opened")"

temperature=0
for ((step = 0; step < 20; ++step)); do
  decision=$(post_request "step?$session" json <<<"{\"step\": $step, \"state\": [$temperature]}")
  echo "$decision"
  # Simulates the plant.
  temperature=$(jq "0.9 * $temperature + 0.05 * .action[0]" <<<"$decision")
done

post_request "close?$session" json </dev/null >/dev/null
echo "temperature $temperature"
