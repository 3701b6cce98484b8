#!/usr/bin/env bash
# Builds the release archives of the commit that is checked out, and their checksums.
# The same commit and Go release give the same bytes. It needs git, Go, GNU tar and
# coreutils, gzip and zip.
set -euo pipefail

fail() {
  echo "release.sh: $*" >&2
  exit 2
}

[[ $# == [12] && $1 =~ ^v[0-9]+\.[0-9]+\.[0-9]+(-[0-9A-Za-z.-]+)?$ ]] ||
  fail "usage: [TARGETS='linux/amd64 ...'] release.sh vMAJOR.MINOR.PATCH [DIR]"
for program in git go tar gzip zip sha256sum; do
  command -v $program >/dev/null || fail "$program is not installed"
done
version=$1
repo=$(cd "$(dirname "$0")/.." && pwd)
out=$(realpath -m "${2:-$repo/dist/$version}")
read -ra targets <<<"${TARGETS:-linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64}"

[ ! -e "$out" ] || fail "$out exists; remove it, or name another folder"
git -C "$repo" diff --quiet HEAD || fail "there are uncommitted changes, which the release would lack; commit them"
commit=$(git -C "$repo" rev-parse HEAD)
if tagged=$(git -C "$repo" rev-parse -q --verify "refs/tags/$version^{commit}") && [ "$tagged" != "$commit" ]; then
  fail "the tag $version is on another commit; check that out, or choose another version"
fi
stamp=github.com/sjnode/sjnode/internal/version
time=$(git -C "$repo" log -1 --format=%ct)

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
umask 022
export LC_ALL=C TZ=UTC CGO_ENABLED=0
mkdir "$work/src" "$work/out"
git -C "$repo" archive HEAD | tar -x -C "$work/src"
cd "$work/src"

for target in "${targets[@]}"; do
  export GOOS=${target%/*} GOARCH=${target#*/}
  name=sjnode_${version#v}_${GOOS}_$GOARCH
  dir=$work/$name
  binary=sjnode
  [ "$GOOS" != windows ] || binary=sjnode.exe
  echo "building $name" >&2
  mkdir "$dir"
  go build -trimpath -buildvcs=false -o "$dir/$binary" -ldflags "-s -w -X $stamp.release=$version -X $stamp.commit=$commit" ./cmd/sjnode
  cp -R LICENSE README.md configs docs "$dir"
  [ "$GOOS" != linux ] || install -D -m 644 -t "$dir/packaging" packaging/sjnode*

  # The libraries' licences must travel with a binary that holds their code.
  {
    echo "go $(go env GOROOT)"
    go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}' ./cmd/sjnode
  } | sort -u | while read -r module source; do
    find "$source/" -maxdepth 1 -type f \( -iname 'licen[cs]e*' -o -iname 'copying*' -o -iname 'notice*' \) \
      -exec install -D -m 644 -t "$dir/licences/$module" {} +
  done

  chmod -R u=rwX,go=rX "$dir"
  find "$dir" -exec touch -d "@$time" {} +
  if [ "$GOOS" = windows ]; then
    (cd "$work" && find "$name" | sort | zip -qX "out/$name.zip" -@)
  else
    tar -c -C "$work" --sort=name --owner=0 --group=0 --numeric-owner "$name" | gzip -n >"$work/out/$name.tar.gz"
  fi
done

# The folder appears only once it is whole.
(cd "$work/out" && sha256sum sjnode_* >SHA256SUMS)
mkdir -p "$(dirname "$out")"
mv "$work/out" "$out"
echo "$out"
