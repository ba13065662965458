# shellcheck shell=bash
# Completion for ltrace(1). It uses the helpers of the bash-completion package.

_ltrace_words() {
    mapfile -t COMPREPLY < <(compgen -W "$*" -- "$cur")
}

_ltrace() {
    local cur prev words cword split at
    _init_completion -s -n : || return

    local letters='pueXxlFsAwnaoD'
    local with_value=(library syscalls probe slower-than match span max-calls duration config
        header where indent align by sort output format save load allocs show hook debug
        engine max-overhead cgroup before inject)
    local flags=(no-plt no-seccomp list failed demangle no-signals classic color stats histogram top
        fast drop verbose help version tree now sql waits decode-fds)
    local takes_value
    takes_value="^(-[^-$letters]*[$letters]|--($(IFS='|' && echo "${with_value[*]}")))\$"

    # After the options comes a command, with completions of its own.
    for ((at = 1; at <= cword; at++)); do
        if [[ ${words[at]} =~ $takes_value ]]; then
            ((at++))
        elif [[ ${words[at]} != -* || (${words[at - 1]} == -- && at -gt 1) ]]; then
            # bash splits its own list of words at "=" and ":" too.
            local word=1 seen='' before
            printf -v before %s "${words[@]:1:at-1}"
            while ((${#seen} < ${#before})); do seen+=${COMP_WORDS[word++]}; done
            _command_offset "$word"
            return
        fi
    done

    [[ $prev != -[!-]* || ! $prev =~ $takes_value ]] || prev=-${prev: -1}
    case $prev in
    -p) _pids ;;
    --engine) mapfile -t COMPREPLY < <(compgen -W 'auto breakpoints fast' -- "$cur") ;;
    -u) mapfile -t COMPREPLY < <(compgen -u -- "$cur") ;;
    -F | --config | --header | -o | --output | -l | --library | --save | --load | --allocs | --hook | --cgroup)
        _filedir
        ;;
    --format) _ltrace_words text json chrome folded flamegraph pprof ;;
    --by) _ltrace_words arg{1..6} result line statement caller stack module thread process label ;;
    --sort) _ltrace_words time average calls name self failures min p50 p99 max ;;
    *)
        if [[ $prev == --color ]] && $split; then
            _ltrace_words auto always never
        elif [[ $prev == --help ]] && $split; then
            _ltrace_words all
        elif ! $split && [[ ! $prev =~ $takes_value ]]; then
            local options=(-{p,f,u,e,x,X,l,L,g,S,F,s,A,y,v,t,r,T,i,w,C,n,a,b,c,o,D,h,V})
            with_value=("${with_value[@]/%/=}")
            _ltrace_words "${options[@]}" "${with_value[@]/#/--}" "${flags[@]/#/--}"
            [[ ${COMPREPLY[0]-} != *= ]] || compopt -o nospace
        fi
        ;;
    esac
}

complete -F _ltrace ltrace
