# shellcheck shell=bash
# What the scheduler scripts share. Each sets `scheduler` to its name, sources this file, adds its clients'
# variables to `vars`, defines do_install, do_up and do_down, and calls `main "$@"`.
set -euo pipefail
PATH=$PATH:/usr/sbin:/sbin
top=$(realpath -m "${TESTBED_DIR:-/var/tmp/testbed}")
dir=$top/${scheduler:?}
user=testbed
enter=(nsenter "--net=$top/ns/net" "--uts=$top/ns/uts")
vars=()
clients= # A folder to put on PATH, for a scheduler that is not installed system-wide.

die() { echo "${0##*/}: $*" >&2; exit 1; }

# Installs whichever packages are missing, without starting their system services.
apt_install() (
  [[ $(dpkg-query -Wf '${db:Status-Status}\n' "$@" 2>&1 | grep -cx installed) == "$#" ]] && exit
  if [[ ! -e /usr/sbin/policy-rc.d ]]; then
    trap 'rm /usr/sbin/policy-rc.d' EXIT
    printf '#!/bin/sh\nexit 101\n' >/usr/sbin/policy-rc.d
    chmod +x /usr/sbin/policy-rc.d
  fi
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "$@"
)

add_user() { id "$user" &>/dev/null || useradd --create-home --shell /bin/bash "$user"; }

# All schedulers under one $top share a network that has only lo and the host name localhost.
open_network() {
  runuser -u "$user" -- test -x "$top" || die "user $user must be able to enter $top"
  mkdir -p "$top/ns" "$dir"
  mountpoint -q "$top/ns/net" && return
  touch "$top/ns/net" "$top/ns/uts"
  # With no IPv4 address but 127.0.0.1, getaddrinfo(AI_ADDRCONFIG) fails, and Slurm with it.
  unshare "${enter[@]:1}" sh -c 'ip link set lo up && ip addr add 127.0.0.2/8 dev lo && hostname localhost'
}

close_network() {
  mountpoint -q "$top/ns/net" || return 0
  local ns
  for ns in /proc/[0-9]*/ns/net; do [[ $ns -ef $top/ns/net ]] && return; done
  umount "$top/ns/net" "$top/ns/uts"
}

retry() {
  local end=$((SECONDS + 60))
  until "$@" &>/dev/null; do ((SECONDS < end)) && sleep 0.1 || return 1; done
}

# A pid file also holds the process's start time, so a reused pid is never signalled.
started_at() { awk '$3 != "Z" { print $22 }' "/proc/$1/stat" 2>/dev/null; }
alive() {
  local pid since
  [[ -f $dir/$1.pid ]] && read -r pid since <"$dir/$1.pid" && [[ $(started_at "$pid") == "${since:-?}" ]]
}
gone() { ! alive "$1"; }

# start NAME COMMAND...: COMMAND has to stay in the foreground.
start() {
  alive "$1" && return
  (cd / && exec setsid "${enter[@]}" env -i PATH=/usr/sbin:/usr/bin "${vars[@]}" "${@:2}") \
    </dev/null &>>"$dir/$1.out" 9>&- &
  echo "$! $(started_at $!)" >"$dir/$1.pid"
}

# stop NAME [SIGNAL]
stop() {
  if alive "$1"; then
    kill -s "${2:-TERM}" "$(cut -d' ' -f1 "$dir/$1.pid")"
    retry gone "$1" || die "$1 does not stop"
  fi
  rm -f "$dir/$1.pid"
}

inside() { "${enter[@]}" env "${vars[@]}" "$@"; }

# drain COMMAND...: cancels every job with COMMAND, and waits until the script's queue_empty holds.
drain() {
  inside "$@" &>/dev/null || true
  retry queue_empty || echo "some jobs are still running" >&2
}

print_env() {
  local become="setpriv --reuid=$user --regid=$user --init-groups env HOME=/home/$user USER=$user LOGNAME=$user"
  printf 'export %q\n' "${vars[@]}" "TESTBED_USER=$user" "TESTBED_ENTER=${enter[*]}" "TESTBED_RUN=${enter[*]} $become"
  [[ -z $clients ]] || printf 'export PATH=%q:"%s"\n' "$clients" "\$PATH"
}

main() {
  case ${1:-} in
    env) print_env ;;
    install | up | down)
      ((EUID == 0)) || die "$1 needs root"
      umask 022
      mkdir -p "$top"
      exec 9>"$top/lock"
      flock 9
      "do_$1"
      ;;
    *) die "usage: $0 install|up|down|env" ;;
  esac
}
