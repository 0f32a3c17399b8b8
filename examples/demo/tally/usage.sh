# Prints the README, from the first line of each command.
printf '# tally\n\n'
for file in commands/*.sh; do
    echo "- $(basename "$file" .sh): $(sed -n '1s/^# //p' "$file")"
done
