name: Rust
description: Installs stable Rust, and restores what this job built from the same dependencies before

runs:
  using: composite
  steps:
    - id: rust
      shell: bash
      run: |
        rustup toolchain install stable --profile minimal --component rustfmt,clippy --no-self-update
        rustup default stable
        echo "version=$(rustc --version | cut -d ' ' -f 2)" >> "$GITHUB_OUTPUT"
    - uses: actions/cache@v5
      with:
        path: |
          ~/.cargo/registry
          target
        key: ${{ github.job }}-${{ runner.os }}-${{ runner.arch }}-${{ steps.rust.outputs.version }}-${{ hashFiles('Cargo.toml', 'Cargo.lock') }}
