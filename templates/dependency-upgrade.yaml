# Upgrade a dependency with your package manager, and adapt the code to it.
title: Upgrade $DEPENDENCY
parameters:
  DEPENDENCY:
    about: its name
  UPGRADE_COMMAND:
    about: a command that upgrades it, such as `npm install left-pad@2`
tickets:
  - id: upgrade
    title: Upgrade $DEPENDENCY
    steps:
      - run: sh -c "$UPGRADE_COMMAND"
      - agent: >-
          $DEPENDENCY has just been upgraded. Read what changed between the two versions, and adapt
          the code to it. Do not go back to the old version. If nothing needs adapting, change nothing.
