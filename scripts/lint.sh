#!/usr/bin/env bash
# Checks the layout and the types of every source file. Warnings are errors.
set -euo pipefail
# shellcheck source=scripts/setup.sh
source "$(dirname -- "${BASH_SOURCE[0]}")/setup.sh"
cd "$root"
(($# == 0)) || die "lint takes no arguments"

# Other releases of the two tools format and warn differently. Older clang-tidy also searches the system's
# headers, which takes twice as long.
need_packages git clang-format-14 clang-tidy-22
need_test_packages
need_python 'mypy>=1.15,<3' 'ruff==0.17.*'
# clang-tidy reads this build's commands, and mypy its stubs.
build dev

sources() { git ls-files -z --cached --others --exclude-standard -- "$@"; }

say "clang-format"
sources '*.h' '*.c' '*.cpp' '*.cu' '*.hip' '*.metal' | xargs -0 clang-format-14 --dry-run --Werror
say "ruff"
"$python" -m ruff check --quiet
"$python" -m ruff format --check --quiet
say "mypy"
MYPYPATH=build/dev/python "$python" -m mypy
MYPYPATH=build/dev/python "$python" -m mypy --package raddle
say "doxygen"
build_reference
say "clang-tidy"
sources '*.cpp' | xargs -0 -n 1 -P "$(getconf _NPROCESSORS_ONLN)" clang-tidy-22 -p build/dev --quiet 2>&1 |
  { grep -vE '^[0-9]+ warnings? generated\.$' || true; }
