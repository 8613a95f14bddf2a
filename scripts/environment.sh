# shellcheck shell=bash
# Makes and enters the conda-forge environment of environment.yml. Sourced by ./run, which sets $root.

# shellcheck source=scripts/trouble.sh
source "${root:?}/scripts/trouble.sh"

cache=${PROMPTHERD_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/promptherd}
micromamba_releases=${PROMPTHERD_MICROMAMBA_URL:-https://github.com/mamba-org/micromamba-releases/releases/latest/download}

has_nvidia_driver() { [[ -e /proc/driver/nvidia/version ]] || nvidia-smi -L &>/dev/null; }

# The programs start on glibc 2.17, but conda-forge's Node.js, which builds the dashboard, does not.
check_platform() {
  local libc
  [[ $(uname -sm) == "Linux x86_64" ]] || die "promptherd builds on x86-64 Linux, and this is $(uname -sm)."
  libc=$(getconf GNU_LIBC_VERSION 2>/dev/null) ||
    die "promptherd needs the GNU C library, and this system has another. Use a container that has it."
  printf '%s\n' "glibc 2.28" "$libc" | sort -CV ||
    die "building needs glibc 2.28, and this system has $libc. Run './run package' on a newer one, and unpack its" \
      "archives here: docs/installing.md says how."
}

fetch_micromamba() {
  local url=$micromamba_releases/micromamba-linux-64 part=$cache/bin/micromamba.part published
  command -v curl >/dev/null || die "found no micromamba, mamba, conda or curl. Put one of them on PATH."
  echo "Fetching micromamba from $url" >&2
  mkdir -p "$cache/bin"
  if ! curl -fsSL --retry 2 -o "$part" "$url" || ! published=$(curl -fsSL --retry 2 "$url.sha256"); then
    die_if_full "$cache"
    die "could not fetch micromamba. Check the network and https_proxy, or put micromamba, mamba or conda on PATH."
  fi
  if [[ $(sha256sum <"$part" | cut -d' ' -f1) != "${published%%[[:space:]]*}" ]]; then
    rm "$part"
    die "the download of micromamba does not match its published checksum. Run the command again."
  fi
  chmod +x "$part"
  mv "$part" "$cache/bin/micromamba"
}

# Prints the path of a program that can make the environment.
find_installer() {
  local name
  for name in micromamba mamba conda; do type -P "$name" && return; done
  [[ -x $cache/bin/micromamba ]] || fetch_micromamba
  echo "$cache/bin/micromamba"
}

# create_environment PREFIX SPECIFICATION
create_environment() {
  local installer
  installer=$(find_installer) || exit
  echo "Making the $flavour environment in $1. This happens once and takes a few minutes." >&2
  rm -rf "$1"
  local elsewhere="set PROMPTHERD_CACHE to another folder"
  printf '%s\n' "$2" >"$1.yml" || die_of_space "$cache" "$elsewhere"
  local create=("$installer" env create --quiet --prefix "$1" --file "$1.yml")
  [[ $installer != *mamba ]] || create+=(--yes)
  # The override lets a login node without a driver install the CUDA build.
  CONDA_OVERRIDE_CUDA=12.9 MAMBA_ROOT_PREFIX=${MAMBA_ROOT_PREFIX:-$cache/mamba} \
    logged "$cache" "$elsewhere" "${create[@]}" ||
    die "could not make the environment. Check the network and https_proxy, then run the command again." \
      "What was downloaded is kept."
  touch "$1/.complete"
}

# provide_environment NAME SPECIFICATION: sets $prefix to that environment, and makes it unless it is there.
provide_environment() {
  local flavour=$1 digest
  # Built programs link into the environment, so a changed list gets a new folder and they keep working.
  digest=$(sha256sum <<<"$2")
  prefix=$cache/env-$flavour-${digest:0:10}
  [[ ! -e $prefix/.complete ]] || return 0
  need_folder "$cache" "Set PROMPTHERD_CACHE to a folder that you can write."
  (
    flock 9 || true # Some cluster file systems have no locks.
    [[ -e $prefix/.complete ]] || create_environment "$prefix" "$2"
  ) 9>"$cache/lock"
}

# enter_environment cpu|cuda: sets $prefix and puts its programs first on PATH.
enter_environment() {
  local flavour=$1 specification
  check_platform
  specification=$(grep -v '^ *#' "$root/environment.yml")
  if [[ $flavour == cuda ]]; then
    specification=${specification//cpu_mkl/cuda129_mkl}
    specification=${specification/dependencies:/$'dependencies:\n  - libcudnn=9.10'} # The last one that serves V100s.
  fi
  provide_environment "$flavour" "$specification"
  export PATH=$prefix/bin:$PATH PROMPTHERD_ENVIRONMENT=$prefix
  export CCACHE_DIR=${CCACHE_DIR:-$cache/ccache} CCACHE_BASEDIR=$root CCACHE_NOHASHDIR=1
  export CCACHE_NAMESPACE=${prefix##*/} # Two environments may share a compiler and differ in its headers.
  export CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime
  export PYTHONNOUSERSITE=1 PYTHONPYCACHEPREFIX=$cache/pycache
  unset PYTHONPATH PYTHONHOME PYTHONDONTWRITEBYTECODE
}
