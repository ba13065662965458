# shellcheck shell=bash
# The steps of tests/run-systems. Each runs by itself, as root, in /work of a Debian system.
set -euxo pipefail

apt_install() {
    apt-get -qq update
    DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends "$@"
}

# has FILE REGEX
has() {
    grep -Eq -- "$2" "$1" || { head -n 20 "$1" && false; }
}

# await FILE REGEX
await() {
    # shellcheck disable=SC2016 # the inner shell expands these
    timeout 120 bash -c 'until grep -Eqs -- "$1" "$0"; do sleep 0.1; done' "$@" || has "$@"
}

# With the clone.

quickstart() {
    ltrace-ng/etc/quickstart 2>&1 | tee shown
    has shown 'database_query\("SELECT \* FROM orders"\) += 1200 <'
}

cmake_install() {
    cd ltrace-ng
    cmake -S . -B build
    cmake --build build
    cmake --install build
    ltrace -e getenv ls / 2>../shown
    has ../shown 'getenv\("'
    ltrace-allocs --version
    mkdir ../release
    cc -shared -fPIC -o ../release/hook.so -xc - <<<'#include <ltrace-hook.h>
        static void enter(struct ltrace_call *call) { ltrace_return(call, 4242); }
        LTRACE_HOOK(enter, NULL);'
    cc -g -nostartfiles -o ../release/stripped ../stripped.c
    local id
    id=$(readelf -n ../release/stripped | sed -n 's/.*Build ID: //p')
    install -D ../release/stripped "../release/served/buildid/$id/debuginfo"
    strip ../release/stripped
}

# What depends on the version of the dynamic loader.
loader() {
    cc -shared -fPIC -o libdatabase.so ltrace-ng/etc/demo/database.c
    cc -D_GNU_SOURCE -o namespaces namespaces.c -ldl
    local engine
    for engine in breakpoints fast; do
        ltrace --engine=$engine -F ltrace-ng/etc/demo/database.conf -gx database_query \
            -o shown ./namespaces ./libdatabase.so
        [[ $(grep -o 'SELECT [0-9]' shown | xargs) == 'SELECT 1 SELECT 2 SELECT 3' ]]
    done
    ltrace --allocs=true.allocs /bin/true
    ltrace-allocs stats --json true.allocs >shown
    has shown '"events":0,'
}

release() {
    ltrace-ng/etc/release
    cp ltrace-ng/build-release/files/* release
}

lint_package() {
    command -v lintian || apt_install lintian
    lintian --allow-root --fail-on error release/*.deb
}

suite() {
    ltrace-ng/tests/run
}

# With the release files alone.

install_package() {
    apt_install --reinstall ./release/*.deb
    ltrace --version
    ls /usr/share/man/man1/ltrace.1.gz /usr/share/doc/ltrace-ng/licences/libiberty-dev
}

install_archive() {
    tar -xzf release/*.tar.gz --strip-components=1 -C /usr/local
    ltrace --version
    ls /usr/local/share/doc/ltrace-ng/licences/{libc6-dev,libdw-dev,libseccomp-dev,zydis,LGPL-3}
}

# mariadb-server-core is the server without its service. Debian 11 has a version in that name.
install_users_packages() {
    local suffix=
    [[ $(</etc/debian_version) != 11* ]] || suffix=-10.5
    local packages=("mariadb-server-core$suffix" python3-mysqldb ruby php-cli libjemalloc2
        debuginfod libc6-dbg libc6-i386 gcc)
    dpkg -s "${packages[@]}" >/dev/null || apt_install "${packages[@]}"
}

# slow_query ENGINE: a slow query of a client that is waiting for its input.
slow_query() {
    rm -rf data queries ./*.log trace
    mkdir data
    mariadbd --no-defaults --user=root --datadir="$PWD/data" --socket="$PWD/socket" \
        --skip-networking --skip-grant-tables --innodb-log-file-size=4M 2>server.log &
    await server.log 'ready for connections'
    mkfifo queries
    python3 client.py "$PWD/socket" <queries >client.log &
    local client=$!
    exec 3>queries
    await client.log '^ready'

    ltrace --engine="$1" -o trace -ttTg -w 5 -x mysql_real_query -p "$client" 2>messages.log 3>&- &
    local tracer=$!
    await "/proc/$client/status" 'TracerPid:\s+[1-9]'
    until grep -qs 'SELECT 0' trace; do
        kill -0 "$tracer"
        echo 'SELECT 0' >&3
        sleep 0.2
    done
    echo 'SELECT sleep(1)' >&3
    await trace 'mysql_real_query\(0x[0-9a-f]+, "SELECT sleep\(1\)", 15\) += 0 <[1-9]\.[0-9]{6}>'
    has trace '^ > <module> \(client.py:[0-9]+\)$'
    [[ $1 != fast ]] || has "/proc/$client/maps" ltrace
    kill -TERM "$tracer"
    wait "$tracer" || true

    echo 'SELECT 42' >&3
    exec 3>&-
    wait "$client"
    has client.log '^row 42'
}

# shows REGEX LTRACE_ARGUMENT...: under $engine.
shows() {
    rm -f shown
    ltrace --engine="$engine" -o shown "${@:2}" >output
    has shown "$1"
}

# features ENGINE
features() {
    local engine=$1
    selecting
    attaching
    narrowing
    showing
    summing
    formats
    applications
    shows 'getuid\(\) += 4242 .*injected' --inject=getuid:retval=4242 id -ur
    has output '^4242$'
}

selecting() {
    shows '^opendir@libc.so.6\("/usr"' -L -x opendir ls /usr
    shows '^ls->opendir\("/usr"' -l 'libc.so*' ls /usr
    shows '^_int_malloc\(' -gx _int_malloc ls /usr
    shows '^write\(1, "GNU C Library' -gx write /lib32/libc.so.6
    shows 'execve@SYS\(.*id"' -f -S -u nobody sh -c 'id -un; true'
    has output '^nobody$'
    shows 'umask@SYS\(027\)' -f -L --syscalls=umask sh -c 'umask 027'
    shows 'umask@SYS\(027\)' -f -L --syscalls=umask --no-seccomp sh -c 'umask 027'
    shows '^python:gc__start\(1\)' -L --probe=python:gc__start python3 -Sc 'import gc; gc.collect(1)'
    shows 'nanosleep\(0.1' --waits sleep 0.1
    shows '^sql\("SELECT 7"\)' --sql python3 -Sc \
        'import sqlite3; sqlite3.connect(":memory:").execute("SELECT 7")'
    ltrace --list -x 'fopen*' ls >shown
    has shown fopen
}

# Any folder with a cgroup.procs will do for a control group.
attaching() {
    sh -c 'perl -e "select undef, undef, undef, 0.05 while getppid" & echo $! >child; wait' &
    local parent=$!
    await child .
    await "/proc/$(<child)/comm" perl
    shows 'getppid\(\) += ' -e getppid --max-calls=1 --tree -p $parent
    mkdir -p unit
    cp child unit/cgroup.procs
    shows 'getppid\(\) += ' -e getppid --max-calls=1 --cgroup=unit
    ltrace --now -o shown -p $parent
    has shown '^Thread .*\(sh\) in .*state="waiting"'
    timeout 60 ltrace --engine="$engine" --duration=100ms -p $parent
    kill "$(<child)"
    rm child
}

narrowing() {
    shows '"/nowhere".* ENOENT \(No such file or directory\)' -f --failed sh -c 'ls /nowhere; true'
    shows '^nanosleep\(' --slower-than=100ms sleep 0.2
    shows '^opendir\("/usr"\)' --match='dir."/usr' ls /usr
    [[ $(grep -c = shown) == 1 ]]
    shows '^opendir\.\.closedir\("/usr"\)' --span=opendir..closedir ls /usr
    shows ' = ' --max-calls=2 ls /usr
    [[ $(grep -c = shown) == 2 ]]
    shows '^readdir\(.* = nil$' --before=1 --match=^closedir ls /usr
}

showing() {
    echo 'addr opendir(string[2]);' >own.conf
    shows '^opendir\("/u"' -F own.conf ls /usr
    echo 'int perl_parse(void *perl, void *init, int words);' >own.h
    shows ', words=3\) = 0$' -v --header=own.h -gx perl_parse perl -e 1
    shows 'argv=\[ "ls"\.\.\. \].* \[optind=1\]' -v -A 1 --show=optind -e getopt_long ls /usr
    shows '^ +[0-9.]+ \[0x[0-9a-f]+\] opendir\("/u"\.\.\.\) = ' -r -i -s 2 -a 0 -b -n 2 ls /usr
    shows 'Configuration::Set\(char const\*' -C apt-config dump nothing
    shows 'read\(3</etc/debian_version>' -y -e read head /etc/debian_version
    shows '^ > ls\(' -w 3 -e opendir ls /usr
    shows '^open(64)?\("/dev/null", 577, 0666\) += 3$' --classic sh -c ': >/dev/null'
    shows $'\e\\[1mopendir' --color=always ls /usr
}

summing() {
    shows ' p99 ' --stats --histogram --by=arg1 --sort=calls -e opendir ls /usr
    has shown ' opendir "/usr"$'
    TERM=xterm script -qec "ltrace --engine=$engine --top ls /usr" /dev/null >shown
    has shown ' 1 opendir'
}

formats() {
    shows '"name":"opendir".*"args":\["/usr"\]' --format=json ls /usr
    shows '"ph":"X","name":"opendir"' --format=chrome ls /usr
    shows ';opendir [0-9]+$' -w 8 --format=folded ls /usr
    shows '</svg>' -w 8 --format=flamegraph ls /usr
    ltrace --engine="$engine" --format=pprof -o profile ls /usr
    zgrep -q opendir profile
    ltrace --engine="$engine" --save=saved ls /usr
    ltrace --load=saved -c >shown
    has shown ' 1 opendir$'
}

# Debian 11's Ruby and PHP are older than any that ltrace knows, which it must say.
applications() {
    local lines=(-c --by=line -gx getppid)
    shows ' 1 getppid <string>:2$' "${lines[@]}" python3 -Sc $'import os\nos.getppid()'
    shows ' 1 getppid -e:2$' "${lines[@]}" perl -e $'\ngetppid'
    if [[ $(</etc/debian_version) == 11* ]]; then
        shows ' 1 getppid' "${lines[@]}" ruby --disable-gems -e Process.ppid 2>messages
        has messages 'Ruby'
        shows ' 1 getppid' "${lines[@]}" php -r 'posix_getppid();' 2>messages
        has messages 'PHP'
    else
        shows ' 1 getppid -e:2$' "${lines[@]}" ruby --disable-gems -e $'\nProcess.ppid'
        shows ' 1 getppid Command line code:2$' "${lines[@]}" php -r $'\nposix_getppid();'
    fi
}

hot_calls() {
    # shellcheck disable=SC2016 # Perl expands it
    local engine=auto loop='getppid for 1 .. 1e6; open my $maps, "/proc/self/maps"; print <$maps>'
    shows ' 1000000 getppid$' -c -e getppid perl -e "$loop"
    has output ltrace-agent
    shows ' 1000000 getppid$' -c --max-overhead=1 -e getppid perl -e "$loop" 2>messages
    has messages 'getppid.* timed from a sample'
    engine=fast shows '^opendir\("/usr"\)' --drop ls /usr
}

debug_server() {
    rm -rf ~/.cache/debuginfod_client ~/.debuginfod_client_cache
    python3 -um http.server -b 127.0.0.1 -d release/served 0 >served.log &
    await served.log 'port [0-9]+'
    DEBUGINFOD_URLS=http://127.0.0.1:$(grep -Po 'port \K[0-9]+' served.log) \
        ltrace -o shown -gx twice release/stripped
    has shown '^twice\(21\) += 42$'
    local address
    address=$(nm release/served/buildid/*/debuginfo | sed -n 's/ t twice$//p')
    ltrace -o shown -gx "0x$address" release/stripped
    has shown '\(21[,)].* = 42$'
}

hook() {
    ltrace --hook=release/hook.so -e getuid id -ur >user
    has user '^4242$'
}

allocations() {
    ltrace --allocs=perl.allocs -w 4 perl -e 'my @all = map { "x" x rand 2000 } 1 .. 2000'
    ltrace-allocs stats perl.allocs >shown
    has shown malloc
    ltrace-allocs replay --json perl.allocs >shown
    has shown '"glibc"'
    ltrace-allocs compare --plot=race.svg perl.allocs glibc libjemalloc.so.2 >shown
    has shown '^libjemalloc.so.2 '
    has race.svg '</svg>'
}
