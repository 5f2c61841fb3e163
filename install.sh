#!/usr/bin/env bash
# Builds autopilot in release mode, and installs it into ~/.local/bin.
set -euo pipefail

if ! command -v cargo > /dev/null; then
  echo 'error: cargo is not on PATH; install Rust with rustup first' >&2
  exit 1
fi

bin=$HOME/.local/bin
CDPATH='' cd -- "$(dirname -- "$0")"
# Cargo would warn about PATH itself, but not say what to do.
PATH=$PATH:$bin cargo install --locked --force --no-track --path . --root "$HOME/.local"

echo "Installed $("$bin/autopilot" --version) in $bin."
case :$PATH: in
  *:"$bin":* | *:"$bin"/:*) ;;
  *)
    echo "That folder is not on your PATH. Add this to your shell's start-up file:"
    # shellcheck disable=SC2016 # It is for the user's shell to expand.
    echo '  export PATH="$HOME/.local/bin:$PATH"'
    ;;
esac
