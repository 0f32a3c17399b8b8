# Prints the users, one to a line.
cut -d ' ' -f "$(sed -n 's/^fields=//p' api.conf)" users.txt
