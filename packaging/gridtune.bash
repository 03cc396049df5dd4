# Bash completion for gridtune. The executable answers from the tables that it parses flags with;
# where it has nothing to offer, bash completes file names.

_gridtune()
{
    local program=${1/#\~\//$HOME/} words=() word
    # Bash splits --effort=quick into three words.
    for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
        [[ $word == = ]] || words+=("$word")
    done
    word=${COMP_WORDS[COMP_CWORD]}
    if [[ $word == = ]]; then
        word=
    fi
    mapfile -t COMPREPLY < <("$program" --complete "${words[@]}" "$word" 2>/dev/null)
}

complete -o default -F _gridtune gridtune
