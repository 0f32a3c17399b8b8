sh users.sh | grep name=ada
sh users.sh | grep "${1:-role}="
