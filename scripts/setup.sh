#!/usr/bin/env bash
# Installs what is missing on Debian 12, and nothing else.
#   build  compilers, libraries, the pinned sources, and npm, with which CMake fetches the fleet page's libraries
#   test   build, plus the real games and clients that the tests drive
#   ci     test, plus the linters, the fuzzer's compiler and the slow tier's games, browser, S3 server, old Redis,
#          Kubernetes and QEMU
# With a second word, small-openssl, it also builds the OpenSSL that packages and images are linked with.
set -euo pipefail
cd "$(dirname "$0")/.."

build_packages=(g++ cmake make ninja-build mold ca-certificates dpkg-dev perl libboost1.81-dev libssl-dev
  libcurl4-openssl-dev libspdlog-dev libcli11-dev libre2-dev libsqlite3-dev libhiredis-dev libnghttp2-dev
  libprotozero-dev libarchive-dev libyaml-cpp-dev libutf8proc-dev libzstd-dev libabsl-dev tzdata)
test_packages=(libgtest-dev libgmock-dev libbenchmark-dev iproute2 util-linux openssl curl redis-server prometheus
  ddnet-server teeworlds-server rcon qstat sqlite3 nodejs python3-grpcio zstd procps rsync 7zip zip xz-utils bzip2
  xfsprogs gdb godot3-server)
ci_packages=(git clang-22 libclang-rt-22-dev llvm-22 clang-tidy-22 clang-format-22 shellcheck openarena-server minetest-server
  chromium fonts-dejavu-core qemu-system-x86 qemu-utils mmdebstrap e2fsprogs openssh-client systemd skopeo umoci
  bubblewrap docker-registry apache2-utils jq)

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

say() { echo "setup: $*"; }

as_root() {
  if [[ $EUID -eq 0 ]]; then "$@"; else sudo "$@"; fi
}

install_missing() {
  local missing=() package
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
  [[ ${#missing[@]} -gt 0 ]] || return 0
  say "installing ${missing[*]}"
  as_root apt-get update -qq
  # With RUNLEVEL=1 and systemd offline, no package starts its service.
  as_root env DEBIAN_FRONTEND=noninteractive RUNLEVEL=1 SYSTEMD_OFFLINE=1 \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >"$scratch/apt.log" 2>&1 ||
    { cat "$scratch/apt.log"; exit 1; }
  # Nor at the next boot: the tests start their own.
  for package in "${missing[@]}"; do
    if [[ $package =~ -server$|^prometheus$|^docker-registry$ && -d /run/systemd/system ]]; then
      as_root systemctl disable --now "$package" 2>/dev/null || true
    fi
  done
}

# other_sources TYPE RELEASES [RELEASE]: sets `apt` to the options with which apt reads the mirror's lists of that type,
# for our releases that match RELEASES, or for another in their place. The system's own lists are left alone.
other_sources() {
  apt=(-qq -o "Dir::Etc::SourceList=$scratch/apt/sources.list" -o "Dir::Etc::SourceParts=$scratch/apt/parts"
    -o "Dir::State::Lists=$scratch/apt/lists" -o "Dir::Cache=$scratch/apt/cache" -o "APT::Sandbox::User=$(id -un)")
  mkdir -p "$scratch"/apt/{parts,lists/partial,cache}
  # shellcheck disable=SC2016 # apt expands these
  apt-get indextargets --no-release-info --format "$1"' $(REPO_URI) $(RELEASE) $(COMPONENT)' |
    grep -E " $2 main\$" | sed "s/ bookworm / ${3:-bookworm} /" | sort -u >"$scratch/apt/sources.list" &&
    apt-get "${apt[@]}" update
}

# debian_source PACKAGE OLDEST: unpacks the newest source that the mirror has, with Debian's patches, into $scratch.
debian_source() {
  local apt
  other_sources deb-src 'bookworm(-security|-updates)?' || return 1
  local version
  for version in $(apt-cache "${apt[@]}" showsrc --only-source "$1" | sed -n 's/^Version: //p' | sort -rV); do
    dpkg --compare-versions "$version" ge "$2" &&
      (cd "$scratch" && apt-get "${apt[@]}" source "$1=$version" >/dev/null 2>&1) && return
  done
  return 1
}

# Debian's own archives would be half of fleet-agent. This is the same source, with only what TLS 1.2 and 1.3 need.
build_openssl() {
  local left_out=(afalgeng aria async autoload-config bf blake2 camellia cast cmac cmp cms comp ct deprecated des dgram
    dh dsa dso dtls ec2m engine gost idea legacy md4 mdc2 module multiblock nextprotoneg ocb ocsp padlockeng psk rc2 rc4
    rfc3779 rmd160 scrypt seed shared siphash siv sm2 sm3 sm4 srp srtp ssl-trace tests tls1 tls1_1 ts ui-console whirlpool)
  local prefix=$PWD/.deps/openssl
  (
    debian_source openssl "$1" && cd "$scratch"/openssl-*/ &&
      ./Configure --prefix=/usr --libdir=lib --openssldir=/etc/ssl "${left_out[@]/#/no-}" -Os -ffunction-sections \
        -fdata-sections -fno-asynchronous-unwind-tables -fstack-protector-strong -D_FORTIFY_SOURCE=2 &&
      make -j"$(nproc)" build_libs && make DESTDIR="$scratch/openssl" install_dev &&
      rm -rf "$prefix" && mv "$scratch/openssl/usr" "$prefix"
  ) >"$scratch/openssl.log" 2>&1
}

httplib_from_conda_forge() {
  command -v micromamba >/dev/null &&
    micromamba create -y -q -p "$scratch/httplib" -c conda-forge --no-deps cpp-httplib=0.43.2 >/dev/null &&
    cp "$scratch/httplib/include/httplib.h" .deps/
}

# CMake checks every hash in cmake/pins.txt, and downloads from upstream whatever is not here.
fetch_pinned_sources() {
  mkdir -p .deps
  if [[ ! -f .deps/simdjson.cpp ]]; then
    say "fetching simdjson from Debian's source package"
    { debian_source simdjson 3.0.1 && cp "$scratch"/simdjson-*/singleheader/simdjson.{h,cpp} .deps/; } ||
      say "that failed; CMake will download it from upstream"
  fi
  if [[ ! -f .deps/httplib.h ]]; then
    say "fetching cpp-httplib from conda-forge"
    httplib_from_conda_forge || say "that needs micromamba; CMake will download it from upstream"
  fi
}

# Again whenever Debian's has changed, so that its security fixes reach ours.
refresh_openssl() {
  local version
  version=$(dpkg-query -W -f '${Version}' libssl-dev)
  [[ $(cat .deps/openssl/built-beside 2>/dev/null) != "$version" ]] || return 0
  say "building a smaller OpenSSL from Debian's source package, which takes a few minutes"
  build_openssl "$version" || {
    say "that failed; it needs a mirror that serves Debian's sources"
    tail -n 20 "$scratch/openssl.log"
    exit 1
  }
  echo "$version" >.deps/openssl/built-beside
}

install_node_packages() {
  if [[ ! tests/node_modules/.package-lock.json -nt tests/package-lock.json ]]; then
    say "installing the tests' npm packages"
    npm ci --prefix tests --silent
  fi
}

# from_conda_forge FOLDER PROGRAM PACKAGE...: for servers that Debian does not have.
from_conda_forge() {
  [[ ! -x .deps/$1/bin/$2 ]] || return 0
  say "installing ${*:3} from conda-forge"
  command -v micromamba >/dev/null || { say "that needs micromamba on the PATH"; exit 1; }
  micromamba create -y -q -p "$PWD/.deps/$1" -c conda-forge "${@:3}" >/dev/null
}

# Redis 6.0, the oldest that Discovery works with, is Debian 11's. It is unpacked with its libraries, not installed.
unpack_old_redis() {
  [[ ! -x .deps/redis-6.0/usr/bin/redis-server ]] || return 0
  say "unpacking Redis 6.0 from Debian 11"
  local apt package packages=(libssl1.1 liblua5.1-0 lua-bitop lua-cjson redis-server redis-tools)
  other_sources deb bookworm bullseye
  (cd "$scratch" && apt-get "${apt[@]}" download "${packages[@]/%//bullseye}")
  for package in "${packages[@]}"; do dpkg-deb --extract "$scratch/${package}"_*.deb .deps/redis-6.0; done
}

level=${1:-build}
case $level in
  build) install_missing "${build_packages[@]}" ;;
  test) install_missing "${build_packages[@]}" "${test_packages[@]}" ;;
  ci) install_missing "${build_packages[@]}" "${test_packages[@]}" "${ci_packages[@]}" ;;
  *) echo "usage: $0 build|test|ci [small-openssl]" >&2; exit 2 ;;
esac
command -v npm >/dev/null || install_missing npm
fetch_pinned_sources
[[ ${2:-} != small-openssl ]] || refresh_openssl
[[ $level == build ]] || install_node_packages
if [[ $level == ci ]]; then
  from_conda_forge kubernetes traefik kubernetes-server=1.34 kubernetes-client=1.34 etcd traefik
  from_conda_forge seaweedfs weed seaweedfs=4.18
  from_conda_forge moto moto_server moto=5 flask flask-cors awscli=2
  unpack_old_redis
fi
