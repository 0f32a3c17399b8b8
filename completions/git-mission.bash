# Git's own completion loads this file, and calls the function.
_git_mission() {
    local at=0 line
    while ((at < COMP_CWORD)) && [[ ${COMP_WORDS[at]} != *mission ]]; do ((++at)); done
    ((at < COMP_CWORD)) || at=1
    COMPREPLY=()
    while IFS= read -r line; do
        COMPREPLY+=("$(printf %q "${line%%$'\t'*}")")
        [[ ${line%%$'\t'*} == */ ]] || COMPREPLY[${#COMPREPLY[@]} - 1]+=' '
    done < <(git-mission complete -- "${COMP_WORDS[@]:at+1:COMP_CWORD-at}" 2>/dev/null)
}
complete -o nospace -F _git_mission git-mission
