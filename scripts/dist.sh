#!/usr/bin/env bash
# Builds an archive for each platform, given as os/arch, and their checksums, in dist/.
set -euo pipefail
cd "$(dirname "$0")/.."

version=${VERSION:-$(git describe --tags --always --dirty)}
read -ra flags <<<"${BUILD_FLAGS-}"
rm -rf dist

for platform in "$@"; do
  os=${platform%/*} arch=${platform#*/}
  name=onerow_${version#v}_${os}_$arch
  mkdir -p "dist/$name"
  echo "Building $name" >&2
  CGO_ENABLED=0 GOOS=$os GOARCH=$arch go build ${flags[@]+"${flags[@]}"} -o "dist/$name/" ./cmd/onerow
  git ls-files -z LICENSE README.md docs | xargs -0 tar -c | tar -x -C "dist/$name"
  if [[ $os == windows ]]; then
    (cd dist && python3 -m zipfile --create "$name.zip" "$name")
  else
    tar -czf "dist/$name.tar.gz" -C dist "$name"
  fi
  rm -rf "dist/$name"
done

cd dist
if command -v sha256sum >/dev/null; then sha256sum onerow_*; else shasum -a 256 onerow_*; fi >checksums.txt
cat checksums.txt
