# Build something new, with tests, and then bring the documentation up to date.
title: $GOAL
parameters:
  GOAL:
    about: what to build, in a sentence
tickets:
  - id: build
    title: $GOAL
    description: >-
      Read how the project does similar things, and follow it. Add tests that would fail without
      your change. Leave the documentation to the next ticket.
  - id: document
    needs: build
    title: "Document: $GOAL"
    description: >-
      The feature is merged. Update whatever documentation it has made wrong or incomplete, and
      change no code. If nothing is affected, change nothing.
    allow_empty: true
