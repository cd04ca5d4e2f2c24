# shellcheck shell=bash
# Completion for seep. Commands and options come from its own --help.

_seep() {
    # shellcheck disable=SC2034 # _init_completion sets all of these
    local cur prev words cword split offered i
    _init_completion -s || return
    for ((i = 2; i < COMP_CWORD; i++)); do
        if [[ ${COMP_WORDS[i]} == -- ]]; then
            _command_offset $((i + 1))
            return
        fi
    done

    if ((cword == 1)); then
        offered="$("$1" --help | sed -n '/^Commands:/,/^$/s/^  \([a-z-]*\) .*/\1/p') --help --version --shim"
    elif [[ $prev == --format ]]; then
        offered="massif pprof folded"
    elif [[ $prev == --at ]]; then
        offered="end peak"
    elif [[ $prev == --unwind ]]; then
        offered="fast libunwind"
    elif [[ $prev == --domain ]]; then
        offered="heap mmap copied fragments os cuda opencl pool"
    elif [[ $cur == -* && $split != true ]]; then
        offered=$("$1" "${words[1]}" --help 2>/dev/null | sed -n 's/^  \(-., \)\?\(--[a-z-]*\).*/\2/p')
    else
        _filedir
        return
    fi
    mapfile -t COMPREPLY < <(compgen -W "$offered" -- "$cur")
}

complete -F _seep seep
