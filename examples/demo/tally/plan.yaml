title: Word statistics
requirements:
  problem: tally can only count lines.
  criteria:
    - id: R1
      text: One command sums up a text.
      check: echo one three | sh tally.sh summary | grep -q '2 words'
tickets:
  - id: words
    title: Count words
    verify: sh test.sh tests/words.sh
  - id: longest
    title: Find the longest word
    verify: sh test.sh tests/longest.sh
  - id: banner
    title: Thank the user with a banner
    paths: tally.sh # A check runs this script, so changing it unannounced would trip a guard.
  - id: summary
    title: Sum up a text
    needs: [words, longest]
    covers: R1
    verify: sh test.sh tests/summary.sh
  - id: readme
    title: List the commands in a README
    needs: summary
    run: sh usage.sh > README.md
