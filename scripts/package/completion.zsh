#compdef seep
# Completion for seep. Commands and options come from its own --help.

local program=$words[1]
local -a offered
integer separator=${words[(i)--]}

if ((separator < CURRENT)); then
    shift $separator words
    ((CURRENT -= separator))
    _normal
elif ((CURRENT == 2)); then
    offered=(${(f)"$($program --help | sed -n '/^Commands:/,/^$/s/^  \([a-z-]*\)  */\1:/p')"})
    _describe command offered
elif [[ $words[CURRENT-1] == --format ]]; then
    compadd massif pprof folded
elif [[ $words[CURRENT-1] == --at ]]; then
    compadd end peak
elif [[ $words[CURRENT-1] == --unwind ]]; then
    compadd fast libunwind
elif [[ $words[CURRENT-1] == --domain ]]; then
    compadd heap mmap copied fragments os cuda opencl pool
elif [[ $PREFIX == -* ]]; then
    offered=(${(f)"$($program $words[2] --help 2>/dev/null |
        sed -n 's/^  \(-., \)\?\(--[a-z-]*\)[^ ]*  */\2:/p')"})
    _describe option offered
else
    _files
fi
