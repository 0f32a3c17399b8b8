# Reproduce a bug in a test, prove that the test fails, and fix the cause.
title: "Fix: $BUG"
parameters:
  BUG:
    about: what goes wrong, in a sentence
  TEST_COMMAND:
    about: a command that will run the new test
tickets:
  - id: fix
    title: "Fix: $BUG"
    steps:
      - agent: Reproduce the bug in a test, which `$TEST_COMMAND` runs. Do not fix it yet.
      - run: if sh -c "$TEST_COMMAND"; then echo 'The new test should fail at this point, and it passes.'; exit 1; fi
      - agent: >-
          Find the cause and fix it, without changing the new test. Look for the same mistake
          elsewhere, and fix it there too.
    verify: sh -c "$TEST_COMMAND"
