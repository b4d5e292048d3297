#!/usr/bin/env bash
# Runs the README's commands on the last commit in a minimal Debian root, where no package can be left over.
set -euo pipefail
# shellcheck source=scripts/setup.sh
source "$(dirname -- "${BASH_SOURCE[0]}")/setup.sh"
debian=$(mktemp -d)
# Its mounts end with the namespace below, so this cannot reach through them.
trap 'rm -rf --one-file-system -- "$debian"' EXIT
chmod 755 "$debian"

say "making a minimal Debian root"
debootstrap --variant=minbase bookworm "$debian" >/dev/null
git -C "$root" archive --prefix=raddle/ HEAD | tar -x -C "$debian"
# It reaches the network as this machine does.
for path in /etc/hosts /etc/ssl/certs/ca-certificates.crt /usr/local/share/ca-certificates; do
  [[ ! -e $path ]] || cp -RL --parents "$path" "$debian"
done
mapfile -t network < <(env | grep -iE '^(HF_HUB_\w+|HF_ENDPOINT|PIP_INDEX_URL|PIP_CERT|SSL_CERT_FILE|\w+_CA_BUNDLE|\w+_proxy)=')

# shellcheck disable=SC2016
unshare --mount sh -ec 'mount -t proc proc "$0/proc"; mount --rbind /dev "$0/dev"; mount --rbind /sys "$0/sys"; exec chroot "$0" "$@"' \
  "$debian" env -i HOME=/root PATH=/usr/sbin:/usr/bin:/sbin:/bin "${network[@]}" \
  sh -ec 'cd /raddle; ./run generate "Once upon a time"; ./run test'
