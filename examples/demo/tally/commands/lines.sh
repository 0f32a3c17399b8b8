# Count the lines.
awk 'END { print NR }'
