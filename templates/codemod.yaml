# Make the same change in many places. Each lands by itself, and can be reverted by itself.
title: $CHANGE
parameters:
  CHANGE:
    about: the change to make, in a sentence
  MATCHING:
    about: a glob for the files or folders, such as `packages/*`
tickets:
  - id: change
    for_each: $MATCHING
    title: $CHANGE
    description: >-
      Make this change in $MISSION_ITEM and nowhere else, and keep its behaviour as it is otherwise.
      If the change does not apply there, change nothing.
    paths: $MISSION_ITEM
    allow_empty: true
