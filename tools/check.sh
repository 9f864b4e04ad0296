#!/usr/bin/env bash
# Runs every linter and test on a finished build, and names those that failed. ./run test calls it.
set -uo pipefail

build=$1
failed=()

check() {
  printf '\n==> %s\n' "$1"
  "${@:2}" || failed+=("$1")
}

format_cpp() {
  find apps include python src tests -regex '.*\.\(cpp\|h\|cu\|cuh\)' -exec clang-format-19 --dry-run --Werror {} +
}

test_cpp() {
  ctest --test-dir "$build" --output-on-failure --no-tests=error
  local status=$?
  # CTest counts programs, so the cases that GoogleTest skipped show only in its log.
  grep -hE '^\[  SKIPPED \] .* ms\)$' "$build/Testing/Temporary/LastTest.log"
  return $status
}

check clang-format format_cpp
check clang-tidy python tools/tidy.py "$build"
check shellcheck shellcheck --external-sources run .ci/run tools/check.sh
check 'ruff check' ruff check
check 'ruff format' ruff format --check
check mypy mypy
check ctest test_cpp
check pytest pytest

if ((${#failed[@]})); then
  printf '\nFailed: %s\n' "${failed[@]}" >&2
  exit 1
fi
