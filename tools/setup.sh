# shellcheck shell=bash disable=SC2154
# What ./run needs, and how it gets it. Sourced, with $venv and $build set.

build_packages=(g++ cmake ninja-build libcli11-dev libeigen3-dev libfmt-dev libxsimd-dev libxxhash-dev
  nlohmann-json3-dev)
python_packages=(python3 python3-dev python3-venv)
test_packages=(clang-format-19 clang-tidy-19 shellcheck libgmock-dev libgtest-dev librandom123-dev
  librapidcheck-dev)
module_python=('nanobind>=3.1,<4' numpy)
# Linters are pinned, as each release judges differently.
test_python=(ruff==0.17.8 mypy==2.5.0 pytest hypothesis scipy scikit-learn mne edfio python-picard)
bench_python=(mne python-picard)

say() { printf '==> %s\n' "$*" >&2; }

fail() {
  printf 'error: %s\n' "$*" >&2
  exit 1
}

need_packages() {
  if ! command -v dpkg-query >/dev/null; then
    say "This is not Debian or Ubuntu, so these must be installed already: $*"
    return
  fi
  local package missing=() as_root=()
  for package; do
    [[ $(dpkg-query -W -f '${Status}' "$package" 2>/dev/null) == *'ok installed'* ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  if ((EUID != 0)); then
    command -v sudo >/dev/null || fail "there is no sudo; as root, run: apt-get install ${missing[*]}"
    as_root=(sudo)
  fi
  say "Installing with apt-get: ${missing[*]}"
  # One unreachable source of other software is no reason to stop.
  "${as_root[@]}" apt-get -qq update || true
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get -qq install --no-install-recommends "${missing[@]}" >/dev/null
}

need_python() {
  if [[ ! -x $venv/bin/pip ]]; then
    need_packages "${python_packages[@]}"
    say "Creating $venv"
    python3 -m venv "$venv"
  fi
  # Without a source of packages, this succeeds only if all are there.
  if PIP_FIND_LINKS='' "$venv/bin/pip" install --no-index "$@" &>/dev/null; then return; fi
  say "Installing in $venv: $*"
  "$venv/bin/pip" install --quiet --disable-pip-version-check "$@"
}

doctor() { "$build/anymat" doctor --json --device cpu; }

has_gpu() { [[ $(doctor) =~ \"usable\":\ ?true ]]; }

# The engine knows which CUDA suits the driver and the card, and names its wheels in the cure.
need_gpu_libraries() {
  local wheels
  read -ra wheels <<<"$(doctor | grep -oP 'pip install \K(\\"|[^"])*' | head -n 1 | tr -d '\\"')"
  if ((${#wheels[@]})); then need_python "${wheels[@]}"; fi
}

# Lets the tests compile every kernel without a GPU. CUDA 12 reaches the widest range of cards.
need_nvrtc() { [[ $(doctor) =~ \"name\":\ ?\"NVRTC\" ]] || need_python nvidia-cuda-nvrtc-cu12; }
