# shellcheck shell=bash
# Completion for ltrace-allocs(1). It uses the helpers of the bash-completion package.

_ltrace_allocs() {
    # shellcheck disable=SC2034
    local cur prev words cword split offered
    _init_completion -s || return

    [[ $prev != --top && $prev != --repeats ]] || return
    if [[ $cur == -* ]]; then
        offered='--json --top= --repeats= --plot= --no-touch --help --version'
    elif ((cword == 1)); then
        offered='stats replay compare'
    else
        _filedir
        return
    fi
    mapfile -t COMPREPLY < <(compgen -W "$offered" -- "$cur")
    [[ ${COMPREPLY[0]-} != *= ]] || compopt -o nospace
}

complete -F _ltrace_allocs ltrace-allocs
