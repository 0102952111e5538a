#!/bin/busybox sh
# SPDX-License-Identifier: MIT
# The first process of a guest. Mounts that may fail are those that a small kernel may lack.
# shellcheck shell=sh
set -e

export PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin HOME=/root
busybox mount -t proc proc /proc
busybox --install -s /usr/bin
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
mkdir -p /dev/pts /dev/shm
chmod 1777 /tmp /var/tmp /dev/shm
chmod 755 /
chmod 644 /etc/group /etc/hosts /etc/passwd
mount -t devpts devpts /dev/pts || true
mount -t cgroup2 cgroup2 /sys/fs/cgroup
mount -t tracefs tracefs /sys/kernel/tracing || true
mount -t bpf bpf /sys/fs/bpf || true
ln -s /proc/self/fd /dev/fd
ln -s fd/0 /dev/stdin
ln -s fd/1 /dev/stdout
ln -s fd/2 /dev/stderr
hostname guest
ip link set lo up

for module in /modules/*.ko; do
	[ ! -e "$module" ] || insmod "$module" || true
done
rm -rf /modules

# The first program to want random numbers spins for a second to get them. A saved guest has them.
head -c1 /dev/random >/dev/null

cd /tmp
exec guest-agent
