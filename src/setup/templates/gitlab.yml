# Require pipelines to succeed, and have CODEOWNERS guard this file: a merge request can edit it.
guard-verify:
  image: rust:1
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  variables:
    GIT_DEPTH: "0"
    # The digest that the organization policy must have. Empty: there need not be one.
    # The policy itself comes from a group variable of type File named GUARD_POLICY.
    GUARD_POLICY_SHA256: "{pin}"
  before_script:
    # Outside the checkout, so that nothing in the change can steer the build.
    - (cd / && cargo install guard-cli --version {version} --locked)
  script:
    # From the target project, since in a fork's pipeline `origin` is the fork.
    - export TARGET="$CI_MERGE_REQUEST_TARGET_BRANCH_NAME" FROM="$CI_MERGE_REQUEST_PROJECT_URL.git"
    - if [ "$CI_PROJECT_ID" = "$CI_MERGE_REQUEST_PROJECT_ID" ]; then FROM=origin; fi
    - git fetch "$FROM" "+refs/heads/$TARGET:refs/remotes/origin/$TARGET"
    # Add --replay to run the goal here too; the image must then hold its toolchain.
    - guard verify --bootstrap
