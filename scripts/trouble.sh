# shellcheck shell=bash
# How setting up fails: with the cause and the mend. Sourced by ./run and its scripts.

die() {
  echo "run: $*" >&2
  exit 1
}

# need_folder FOLDER ADVICE: makes it, or ends with the reason why it cannot be written.
need_folder() {
  local said
  said=$({ mkdir -p "$1" && probe=$(mktemp "$1/.probe-XXXXXX") && rm "$probe"; } 2>&1) ||
    die "cannot write to $1: ${said##*: }. $2"
}

# die_if_full FOLDER: for a step that has failed. It may have removed what it could not finish, and df knows no quotas.
die_if_full() {
  local free_mib probe=$1/.probe-$$
  free_mib=$(df -Pm "$1" | awk 'NR == 2 { print $4 }')
  head -c 16M /dev/zero 2>/dev/null >"$probe" || free_mib=0
  rm -f "$probe"
  ((free_mib >= 200)) || die_of_space "$1"
}

# die_of_space FOLDER [ADVICE]
die_of_space() {
  die "there is not enough space, or quota, for $1. Make room${2:+ or $2}, then run the command again."
}

# logged FOLDER ADVICE COMMAND...: runs a command that fills FOLDER, and passes on what it says if it fails.
logged() {
  local said
  said=$("${@:3}" 2>&1) && { printf '%s\n' "$said" | grep ^Warning: >&2 || true; } && return
  printf '%s\n' "$said" | tail -n 30 >&2
  case $said in *"No space left"* | *"quota exceeded"*) die_of_space "$1" "$2" ;; esac
  die_if_full "$1"
  return 1
}
