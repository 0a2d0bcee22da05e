name: guard verify
description: Check a pull request's signed evidence, and redo guard's path and test checks on it
branding:
  icon: shield
  color: green
inputs:
  policy:
    description: The text of the organization policy, such as an organization variable
    default: ""
  policy-sha256:
    description: The digest that the organization policy must have
    default: ""
  replay:
    description: Also run the goal in a sandbox; install its toolchain in an earlier step
    default: "false"
  hidden-tests:
    description: A folder outside the checkout to lay over it for the replay
    default: ""
runs:
  using: composite
  steps:
    # Built from the action's own revision, so pinning the action pins guard.
    - name: Install guard
      shell: bash
      working-directory: ${{ github.action_path }}
      run: cargo install --locked --path . --root "$RUNNER_TEMP/guard"
    - name: Let the sandbox use namespaces
      if: (inputs.replay == 'true' || inputs.hidden-tests != '') && runner.environment == 'github-hosted'
      shell: bash
      run: sudo sysctl --ignore -w kernel.apparmor_restrict_unprivileged_userns=0
    - name: Verify
      shell: bash
      env:
        GUARD: ${{ runner.temp }}/guard/bin/guard
        GUARD_POLICY_SHA256: ${{ inputs.policy-sha256 }}
        ORGANIZATION_POLICY: ${{ inputs.policy }}
        REPLAY: ${{ inputs.replay }}
        HIDDEN_TESTS: ${{ inputs.hidden-tests }}
      run: |
        printf '%s\n' "$ORGANIZATION_POLICY" > "$RUNNER_TEMP/organization.toml"
        flags=(--bootstrap --policy "$RUNNER_TEMP/organization.toml")
        if [ "$REPLAY" = true ]; then flags+=(--replay); fi
        if [ -n "$HIDDEN_TESTS" ]; then flags+=(--hidden-tests "$HIDDEN_TESTS"); fi
        "$GUARD" verify "${flags[@]}"
