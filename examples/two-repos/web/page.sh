# Prints the page. $API is a checkout of the API.
setting() { sed -n "s/^$1=//p" page.conf; }

echo "<h1>$(setting title)</h1>"
for column in $(setting columns); do
    (cd "$API" && sh users.sh) | sed -n "s/.*$column=\([^ ]*\).*/<td>\1/p"
done
