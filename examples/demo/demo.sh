# The script behind `git mission demo`. It runs in a scratch folder that holds the project in
# tally/ and this program in bin/, and it types only commands that you could type yourself.
set -eu

scratch=$PWD
export HOME="$scratch/home" PATH="$scratch/bin:$PATH" GIT_CONFIG_NOSYSTEM=1 GIT_PAGER=cat
mkdir "$HOME"
cd tally

if [ -t 1 ] && [ -z "${NO_COLOR:-}" ]; then bold='\033[1m' plain='\033[0m'; else bold='' plain=''; fi
say() { printf "\n$bold# %s$plain\n" "$*"; }
show() { printf '$ %s\n' "$*"; "$@"; }

git init --quiet --initial-branch=main
git config user.name "git mission demo"
git config user.email "demo@example.invalid"
git add --all
git commit --quiet --message "Start tally, which counts lines"

say "tally is a tiny shell program with tests, in a scratch repository."
echo "Its workers are scripts, not coding agents: no model, key or network is used."
echo "Everything else is the real engine."

say "1. A plan becomes a mission. Nothing runs until it is approved."
show git mission new --file plan.yaml --id statistics
show git mission approve

say "2. Three tickets start at once. The script for 'longest' gets it wrong, is shown the failure, and mends it."
show git mission run

say "3. Each ticket is one merge commit, so plain git can take the banner out again."
banner=$(git log --format=%h --grep='^Mission-Ticket: banner$' mission/statistics)
show git switch --quiet mission/statistics
show git revert --no-edit -m 1 "$banner"
show git switch --quiet main
show git mission status

say "4. The branch has changed, so it is validated again. Then it is reviewed and shipped."
show git mission run
show git mission diff --stat
show git mission approve
show git mission ship --merge
show sh tally.sh summary README.md

say "Look around:"
cat <<END
  cd "$PWD"
  export PATH="$scratch/bin:\$PATH"       # unless git mission is installed

  git log --graph --oneline                 # a merge commit for each ticket
  git mission show longest                  # the failed check, and the one that passed
  git mission log                           # everything that happened
  git show refs/missions/statistics/state:mission.yaml

Nothing was written outside $scratch. Delete it when you are done.
END
