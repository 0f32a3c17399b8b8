# Not every fish passes `git mission` on to the completions of `git-mission`, so this is loaded at start-up.
function __git_mission_complete
    set -l words (commandline -opc)
    set -l at (contains -i -- mission $words; or echo 1)
    git-mission complete -- $words[(math $at + 1)..] "$(commandline -ct)" 2>/dev/null
end
complete -c git-mission -f -a '(__git_mission_complete)'
complete -c git -f -n 'test "$(commandline -opc | string match -v -- "-*" | head -2 | tail -1)" = mission' -a '(__git_mission_complete)'
