# Copy to .github/workflows/memory.yml, and put your own program in place of soak-test. Set the
# repository variable SEEP_REPOSITORY to the URL that you clone seep from.
name: memory
on: [push, pull_request]

jobs:
  leaks:
    runs-on: ubuntu-24.04
    env:
      SEEP_REPOSITORY: ${{ vars.SEEP_REPOSITORY }}
    steps:
      - uses: actions/checkout@v7
      - name: Install seep
        run: |
          git clone --depth 1 "$SEEP_REPOSITORY" "$RUNNER_TEMP/seep-source"
          "$RUNNER_TEMP/seep-source/scripts/install-packages" build
          make -s -j"$(nproc)" -C "$RUNNER_TEMP/seep-source" install PREFIX="$RUNNER_TEMP/seep"
          echo "$RUNNER_TEMP/seep/bin" >>"$GITHUB_PATH"
          echo "CPATH=$RUNNER_TEMP/seep/include" >>"$GITHUB_ENV"
      - name: Build
        run: cc -O2 -g soak-test.c -o soak-test
      - name: Check for growth
        run: seep check --max-growth 16B/iter --junit seep.xml -o trace -- ./soak-test
      - name: Write the page
        if: failure()
        run: seep report --html seep.html trace
      - uses: actions/upload-artifact@v7
        if: failure()
        with:
          name: seep
          path: |
            seep.html
            seep.xml
