# Stands in for a coding agent. It gets the same prompt, and writes a prepared answer for each ticket.
set -eu
sleep 1 # so that there is something to watch

case $MISSION_TICKET in
words)
    cat >commands/words.sh <<'END'
# Count the words.
awk '{ words += NF } END { print words + 0 }'
END
    printf '%s\n' "expect words 'one two\nthree\n' 3" >tests/words.sh
    ;;
longest)
    # The first answer sorts lengths as text, so 9 beats 10. The failure in the prompt brings the second.
    if grep -q "expected 'strawberry'" "$MISSION_PROMPT"; then order=-n; else order=; fi
    cat >commands/longest.sh <<END
# Print the longest word.
awk '{ for (i = 1; i <= NF; i++) print length(\$i), \$i }' | sort $order | tail -n 1 | cut -d ' ' -f 2
END
    printf '%s\n' "expect longest 'fig strawberry pineapple\n' strawberry" >tests/longest.sh
    ;;
banner)
    echo 'echo "*** Thank you for counting with tally! ***" >&2' >>tally.sh
    ;;
summary)
    cat >commands/summary.sh <<'END'
# Print all three.
text=$(cat)
of() { printf '%s\n' "$text" | sh "$(dirname "$0")/$1.sh"; }
echo "$(of lines) lines, $(of words) words, longest: $(of longest)"
END
    printf '%s\n' "expect summary 'a bb\nccc\n' '2 lines, 3 words, longest: ccc'" >tests/summary.sh
    ;;
esac
echo "Done."
