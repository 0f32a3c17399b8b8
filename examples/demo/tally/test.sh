# Runs the named tests from tests/, or all of them.
expect() {
    actual=$(printf "$2" | sh tally.sh "$1")
    [ "$actual" = "$3" ] || { echo "$1: expected '$3', got '$actual'"; exit 1; }
    echo "$1: ok"
}
[ $# -gt 0 ] || set -- tests/*.sh
for test; do . "./$test" || exit 1; done
