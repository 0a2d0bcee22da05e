# Make this job a required check, and have CODEOWNERS guard this file: a pull request can edit it.
name: guard
on:
  pull_request:
  merge_group:
permissions:
  contents: read
jobs:
  verify:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    env:
      # The digest that the organization policy must have. Empty: there need not be one.
      GUARD_POLICY_SHA256: "{pin}"
    steps:
      # Before the checkout, so that nothing in the change can steer the build.
      - name: Install guard
        run: cargo install guard-cli --version {version} --locked
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false
      - name: Verify
        env:
          ORGANIZATION_POLICY: ${{ vars.GUARD_ORGANIZATION_POLICY }}
        # Add --replay to run the goal here too; its toolchain must then be installed first.
        run: |
          export GUARD_POLICY="$RUNNER_TEMP/organization.toml"
          printf '%s\n' "$ORGANIZATION_POLICY" > "$GUARD_POLICY"
          guard verify --bootstrap
