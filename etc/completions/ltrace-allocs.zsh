#compdef ltrace-allocs

_arguments -s -S \
    '--json[print one JSON object]' \
    '--top=[show this many sites of each kind]:count' \
    '--repeats=[replay this many times under each allocator]:count' \
    '--plot=[draw RSS over time]:SVG file:_files' \
    '--no-touch[do not write to the blocks]' \
    '(- *)'{-h,--help}'[print help]' \
    '(- *)'{-V,--version}'[print the version]' \
    ':command:(stats replay compare)' \
    ':recording:_files' \
    '*:allocator:_files'
