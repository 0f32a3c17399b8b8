# Write a test, prove that it fails, let a person read it, and only then make it pass.
title: $GOAL
parameters:
  GOAL:
    about: the behaviour that you want, in a sentence
  TEST_COMMAND:
    about: a command that will run the new test
tickets:
  - id: build
    title: $GOAL
    steps:
      - agent: Write a test for this, which `$TEST_COMMAND` runs. Do not make it pass yet.
      - run: if sh -c "$TEST_COMMAND"; then echo 'The new test should fail at this point, and it passes.'; exit 1; fi
      - gate: Does this test ask for what you want?
      - agent: Make the new test pass, without changing it.
    verify: sh -c "$TEST_COMMAND"
