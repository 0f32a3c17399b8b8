#!/bin/sh -e
# A feature across an API repository and a web repository, from its plan to both deliveries.
# Scripts play the worker and the reviewer. Run it in an empty folder, with `git mission` on PATH.
here=$(cd "$(dirname "$0")" && pwd)
export EXAMPLE="$here"
step() { printf '\n$ %s\n' "$*"; "$@"; }

for name in api web; do
    cp -R "$here/$name" $name
    git init -q -b main $name
    git -C $name add .
    git -C $name commit -qm Start
done
cd api

step git mission new --file "$here/plan.yaml" --id email
step git mission approve
step git mission run
step git mission review

# The reviewer has found that the API gives out passwords. That is a P0, so it cannot ship as it is.
step git mission fix --all
step git mission run

# Meanwhile, a colleague has changed the same line of the page.
sed 's/^columns=name$/columns=name role/; s/Users/People/' ../web/page.conf > ../page.conf
mv ../page.conf ../web/page.conf
git -C ../web commit -qam 'Show roles'
step git mission update
step git mission run

step git mission approve
step git mission ship --squash --yes
step git mission why api.conf:2
step git mission report
