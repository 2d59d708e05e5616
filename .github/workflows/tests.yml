name: tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        include:
          - os: ubuntu-latest
          - os: macos-latest
            chrome: /Applications/Google Chrome.app/Contents/MacOS
          - os: windows-latest
            chrome: C:\Program Files\Google\Chrome\Application
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v5
      - uses: astral-sh/setup-uv@v7
        with:
          python-version: "3.11"
          activate-environment: true
      - name: Install, with torch for the CPU
        run: >-
          uv pip install --torch-backend cpu --constraints requirements.lock
          --all-extras --requirements pyproject.toml --editable .
      - name: Put Chrome on the PATH, for the tests of web pages
        if: matrix.chrome
        run: echo '${{ matrix.chrome }}' >> "$GITHUB_PATH"
      - name: Lint, and build the manual
        if: runner.os == 'Linux'
        run: make --assume-old=setup lint docs
      - name: Test
        run: pytest -q -n 2 --dist worksteal
