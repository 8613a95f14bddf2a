# shellcheck shell=sh
# The engine of `promptherd doctor`. It answers each request with lines of "KEY VALUE" about the place where it runs,
# which node.cpp judges. An image may have no more than busybox.

# The string that follows the pattern $2 in the JSON $1, with its escapes.
text_after() {
  printf '%s\n' "$1" | sed -nE 's/.*'"$2"'"(([^"\\]|\\.)*)".*/\1/p'
}

# A broken driver or file system makes programs hang.
within() {
  if timeout 10 true 2>/dev/null; then timeout "$@"; else shift && "$@"; fi
}

report_system() {
  echo "host $(uname -n)"
  echo "uid $(id -u)"
  echo "user $(id -un 2>/dev/null)"
  echo "linux $(uname -srm)"
  sed -n 's/^PRETTY_NAME=/system /p' /etc/os-release 2>/dev/null | tr -d '"'
}

report_space() (
  # The folder's name is unique, so a wildcard can stand for each run of escapes.
  pattern=$(text_after "$1" '"dir": ?' | sed -E 's/(\\u....|\\.|[[])+/*/g')
  IFS=
  for folder in $pattern; do
    df -Pk "$folder" | sed -nE '$s/.* ([0-9]+) +[0-9]+% +(.*)/free_kib \1 \2/p'
    if (echo probe >"$folder/probe") 2>/dev/null; then echo "writable yes"; fi
  done
)

report_gpus() {
  echo "device $(text_after "$PROMPTHERD_CONFIG" '"device": ?')"
  sed -nE 's/^NVRM.* ([0-9]+\.[0-9.]+) .*/driver \1/p' /proc/driver/nvidia/version 2>/dev/null
  for file in /dev/nvidia[0-9]*; do
    if (: <"$file") 2>/dev/null; then echo "gpu_file $file"; fi
  done
  command -v nvidia-smi >/dev/null || return 0
  if listing=$(within 30 nvidia-smi --query-gpu=name,memory.total,driver_version --format=csv,noheader 2>&1); then
    printf '%s\n' "$listing" | sed -n '/,.*,/s/^/gpu /p'
  else
    printf '%s\n' "${listing:-nvidia-smi ended with code $?}" | sed 's/^/gpu_error /'
  fi
}

report_model() {
  model=$(text_after "$PROMPTHERD_CONFIG" '"inputs": ?\[' | sed -E 's/\\(.)/\1/g')
  [ -n "$model" ] || return 0
  within 60 ls "$model/." 2>&1 >/dev/null | sed 's/^/model_error /'
  # The Hub's cache holds links, which may lead out of what is mounted.
  for file in "$model"/* "$model"/*/*; do
    if [ -f "$file" ] || { [ -L "$file" ] && [ ! -d "$file" ]; }; then
      head -c 1 "$file" 2>&1 >/dev/null | sed 's/^/model_error /'
    fi
  done
  echo "model_tried yes"
}

report_kernel() {
  engine=$(text_after "$PROMPTHERD_CONFIG" '"engine": ?')
  case $engine in
    "") set -- "$PROMPTHERD_ENGINE" --probe ;;
    vllm) set -- vllm --version ;;
    llama.cpp) set -- llama-server --version ;;
    *) set -- python3 -c "import torch, $engine; print($engine.__version__)" ;;
  esac
  output=$(within 300 "$@" 2>&1)
  echo "kernel_code $?"
  printf '%s\n' "$output" | tail -n 8 | sed 's/^/kernel /'
}

report() {
  report_system
  report_space "$1"
  report_gpus
  report_model
  report_kernel
}

export LC_ALL=C
echo '{"ready": true}'
while IFS= read -r request; do
  text=$(report "$request" </dev/null | tr -c '\n -~' '?' | sed 's/[\\"]/\\&/g; s/$/\\n/' | tr -d '\n')
  printf '{"id": "%s", "text": "%s"}\n' "$(text_after "$request" '"id": ?')" "$text"
done
