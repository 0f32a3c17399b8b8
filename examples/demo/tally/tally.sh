# Usage: sh tally.sh COMMAND [FILE]
set -eu
here=$(dirname "$0")
command=$1
shift
cat "$@" | sh "$here/commands/$command.sh"
