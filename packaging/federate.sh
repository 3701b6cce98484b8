#!/bin/sh
# Creates a node in DIR/NAME for each argument, and gives each the others' entries.
# Members dial each other at HOST, and clients reach them on loopback. Once it has
# finished, running it again changes nothing.
set -eu

if [ $# -lt 2 ]; then
  echo "usage: [SCREENS=N] $0 DIR NAME:HOST:API_PORT:PEER_PORT..." >&2
  exit 2
fi
root=$1
shift
[ ! -e "$root/federated" ] || exit 0

for node; do
  IFS=: read -r name host api peer <<END
$node
END
  [ -e "$root/$name/node.toml" ] ||
    sjnode init --dir "$root/$name" --name "$name" --screens "${SCREENS:-0}" --http "127.0.0.1:$api" \
      --p2p "/ip4/127.0.0.1/tcp/$peer" --address "/dns4/$host/tcp/$peer" >/dev/null
done
entries=$(for node; do sjnode member show --dir "$root/${node%%:*}"; done)
for node; do
  printf '%s\n' "$entries" | sjnode member add --dir "$root/${node%%:*}" -
done
: >"$root/federated"
