- id: guard
  name: guard check
  description: Stop a commit that weakens the tests, adds a secret or touches a denied path
  entry: guard check --staged
  language: rust
  pass_filenames: false
  always_run: true
  stages: [pre-commit]

- id: guard-system
  name: guard check
  description: The same check, with the guard that is already on PATH
  entry: guard check --staged
  language: system
  pass_filenames: false
  always_run: true
  stages: [pre-commit]
