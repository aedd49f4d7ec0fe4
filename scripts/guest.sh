#!/usr/bin/env bash
# Builds the disk of a Debian 12 machine for the tests of real hosts, once, into .deps/guest-KIND. It needs root.
#   systemd     systemd, sshd, and the tools with which a node runs an image
#   cloud       those, with a cloud-init that asks no metadata service
#   containers  those, with Docker, Compose, containerd and a kubelet
set -euo pipefail
cd "$(dirname "$0")/.."

kind=${1:-}
packages=(systemd systemd-sysv udev dbus kmod linux-image-cloud-amd64 iproute2 procps openssh-server sudo libcurl4
  libarchive13 ca-certificates curl skopeo umoci bubblewrap)
case $kind in
  systemd) ;;
  cloud) packages+=(cloud-init) ;;
  containers) packages+=(containerd runc containernetworking-plugins iptables conntrack docker.io apparmor busybox-static) ;;
  *) echo "usage: $0 systemd|cloud|containers" >&2; exit 2 ;;
esac

guest=$PWD/.deps/guest-$kind
recipe=$(sha256sum <scripts/guest.sh)
[[ $(cat "$guest/recipe" 2>/dev/null) != "$recipe" ]] || exit 0
echo "guest: building the $kind guest, which takes a few minutes"
rm -rf "$guest" && mkdir -p "$guest"
root=$(mktemp -d)
trap 'rm -rf --one-file-system "$root"' EXIT
chmod 755 "$root"

# The mirrors from which this machine gets Debian 12.
# shellcheck disable=SC2016 # apt expands these
apt-get indextargets --no-release-info --format 'deb $(REPO_URI) $(RELEASE) $(COMPONENT)' |
  grep -E ' bookworm(-security)? main$' | sort -u |
  mmdebstrap --quiet --variant=minbase --include="${packages[*]}" --aptopt='Acquire::Check-Valid-Until "false"' \
    --dpkgopt=force-unsafe-io --dpkgopt='path-exclude=/usr/share/locale/*' \
    --essential-hook='mkdir -p "$1/etc/initramfs-tools/conf.d" &&
      printf "MODULES=list\nCOMPRESSLEVEL=1\n" >"$1/etc/initramfs-tools/conf.d/small" &&
      printf "virtio_pci\nvirtio_blk\next4\n" >"$1/etc/initramfs-tools/modules"' \
    --dpkgopt=force-confold bookworm "$root" -

ssh-keygen -q -t ed25519 -N '' -C '' -f "$guest/key"
install -D -m 600 "$guest/key.pub" "$root/root/.ssh/authorized_keys"
echo guest >"$root/etc/hostname"
printf '127.0.0.1 localhost guest\n::1 localhost\n' >"$root/etc/hosts"
: >"$root/etc/resolv.conf"
echo '/dev/vda / ext4 defaults 0 0' >"$root/etc/fstab"
printf '[Match]\nName=e*\n[Network]\nAddress=10.99.0.2/24\nGateway=10.99.0.1\nLinkLocalAddressing=no\nIPv6AcceptRA=no\n' \
  >"$root/etc/systemd/network/tests.network"
systemctl --root="$root" --quiet enable systemd-networkd
systemctl --root="$root" --quiet mask apt-daily.timer apt-daily-upgrade.timer serial-getty@ttyS0 getty.target

if [[ $kind == cloud ]]; then
  printf 'datasource_list: [NoCloud]\nnetwork: {config: disabled}\ndisable_root: false\nlocale: false\n' \
    >"$root/etc/cloud/cloud.cfg.d/tests.cfg"
fi
if [[ $kind == containers ]]; then
  # Later versions of Compose need a newer Docker than Debian 12's.
  micromamba create -y -q -p "$root/opt/conda" -c conda-forge kubernetes-node=1.34 docker-compose=2 >/dev/null
  install -m 755 "$root"/opt/conda/bin/{kubelet,docker-compose} "$root/usr/local/bin"
  rm -rf "$root/opt/conda"
  # A test starts the one that it needs.
  systemctl --root="$root" --quiet disable docker.service docker.socket containerd.service
fi

cp "$root"/boot/vmlinuz-* "$guest/kernel"
cp "$root"/boot/initrd.img-* "$guest/initrd"
mke2fs -q -t ext4 -d "$root" "$guest/disk" 12G
echo "$recipe" >"$guest/recipe"
