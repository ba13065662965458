#compdef ltrace

_arguments -s -S \
    '*-p+[attach to a running process]:process:_pids' \
    '-f[follow child processes]' \
    '-u+[run the command as a user]:user:_users' \
    '--sql[select SQL statements]' \
    '--waits[select the calls in which a program waits]' \
    '*-e+[select calls by the library that makes them]:filter' \
    '*-x+[select entries by the library that defines them]:filter' \
    '*-X+[same as -x]:symbol' \
    '*'{-l+,--library=}'[select calls to all that a library exports]:library:_files' \
    '-L[drop the default selection]' \
    '(-g --no-plt)'{-g,--no-plt}'[as -L, and show names without their library]' \
    '-S[show system calls]' \
    '*--syscalls=[show only these system calls]:system calls' \
    '--no-seccomp[do not select system calls by a seccomp filter]' \
    '*--probe=[select USDT probes]:provider and name' \
    '--tree[attach to all descendants too]' \
    '--cgroup=[attach to a control group]:control group:_directories' \
    '--now[print where every thread is, and detach]' \
    '--list[print what is selected, and run nothing]' \
    '--slower-than=[keep calls that take longer]:time' \
    '--failed[keep calls that fail]' \
    '*--match=[keep calls that match]:regular expression' \
    '--before=[also show the calls before each that is kept]:count' \
    '*--inject=[make calls fail, return a value or take longer]:name and effect' \
    '--span=[show START..END as one call]:span' \
    '--max-calls=[detach after this many calls]:count' \
    '--duration=[detach after this time]:time' \
    '*--header=[read prototypes from a C header]:header:_files' \
    '*'{-F+,--config=}'[read prototypes]:files and folders:_files' \
    '-s+[limit strings]:characters' \
    '-A+[limit arrays]:elements' \
    '(-y --decode-fds)'{-y,--decode-fds}'[name descriptors, streams and addresses]' \
    '(-v --verbose)'{-v,--verbose}'[name parameters and fields]' \
    '(-r)*-t[show the time]' \
    '(-t)-r[show the time since the line before]' \
    '-T[show durations]' \
    '-i[show return addresses]' \
    '(-w --where)'{-w+,--where=}'[show backtraces]:frames' \
    '(-C --demangle)'{-C,--demangle}'[show C++ and Rust names]' \
    '(-n --indent)'{-n+,--indent=}'[indent nested calls]:spaces' \
    '(-a --align)'{-a+,--align=}'[align results]:column' \
    '(-b --no-signals)'{-b,--no-signals}'[leave out signals]' \
    '--classic[write lines as ltrace 0.8.1 does]' \
    '--color=-[use colour]::when:(auto always never)' \
    '*--show=[show a global variable at each call]:name and type' \
    '--max-overhead=[slow no thread by more than this]:percent' \
    '--engine=[how calls are caught]:engine:(auto breakpoints fast)' \
    '--fast[as --engine=fast]' \
    '--drop[as --fast, and lose calls rather than wait]' \
    '--hook=[as --fast, and run your code at each call]:shared object:_files' \
    '-c[print a table instead of lines]' \
    '--stats[add self time, failures and percentiles]' \
    '--histogram[draw durations]' \
    '*--by=[split rows]:keys:_values -s , key arg{1..6} result line statement caller stack module thread process label' \
    '--sort=[order rows]:column:(time average calls name self failures min p50 p99 max)' \
    '--top[show the table live]' \
    '(-o --output)'{-o+,--output=}'[write to a file]:file:_files' \
    '--format=[choose the output format]:format:(text json chrome folded flamegraph pprof)' \
    '--save=[save the trace]:file:_files' \
    '--load=[show a saved trace]:file:_files' \
    '--allocs=[record every allocation]:file:_files' \
    '(-D --debug)'{-D+,--debug=}'[print diagnostics]:octal mask' \
    '(- *)-h[print help]' \
    '(- *)--help=-[print help]::extent:(all)' \
    '(- *)'{-V,--version}'[print the version]' \
    '(-):command:_command_names -e' \
    '*::argument:_normal'
