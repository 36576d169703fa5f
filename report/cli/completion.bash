# Bash completion for hprof. The flags come from its --help, so they are never out of date.
# shellcheck shell=bash

_hprof() {
    local word=${COMP_WORDS[COMP_CWORD]} subcommand=() choices=''
    local commands='run dump start stop trim holders export'
    COMPREPLY=()
    if ((COMP_CWORD > 1)) && [[ " $commands " == *" ${COMP_WORDS[1]} "* ]]; then
        subcommand=("${COMP_WORDS[1]}")
    fi
    if [[ " ${COMP_WORDS[*]:0:COMP_CWORD} " == *' -- '* ]]; then
        return
    elif [[ $word == -* ]]; then
        choices=$("$1" "${subcommand[@]}" --help 2>/dev/null |
            sed -n 's/^  \(--[a-z_]*=\{0,1\}\).*/\1/p')
    elif ((COMP_CWORD == 1)); then
        choices=$commands
        compopt -o filenames 2>/dev/null
        mapfile -t COMPREPLY < <(compgen -f -- "$word")
    fi
    mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen -W "$choices" -- "$word")
    if [[ ${COMPREPLY[0]-} == --*= ]]; then
        compopt -o nospace 2>/dev/null
    fi
}

complete -o default -F _hprof hprof
