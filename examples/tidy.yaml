# A mission of fixed commands, which runs in any repository and needs no worker:
#   git mission new --file examples/tidy.yaml
title: Tidy the text files
requirements:
  problem: Trailing white space makes diffs noisy.
  criteria:
    - id: R1
      text: No line of a .txt file ends in white space.
      check: "! git grep -nE '[[:blank:]]$' -- '*.txt'"
tickets:
  - id: trim
    title: Remove trailing white space
    covers: R1
    run: |
      git ls-files '*.txt' | while IFS= read -r file; do
        sed 's/[[:blank:]]*$//' "$file" > "$file.new" && cat "$file.new" > "$file" && rm "$file.new"
      done
  - id: keep
    title: Ask editors to keep it that way
    needs: trim
    run: printf '\n[*.txt]\ntrim_trailing_whitespace = true\n' >> .editorconfig
    verify: grep -q trim_trailing_whitespace .editorconfig
