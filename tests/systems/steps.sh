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
    for engine in '' --fast; do
        ltrace ${engine:+"$engine"} -F ltrace-ng/etc/demo/database.conf -gx database_query \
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
    dpkg -s python3-mysqldb debuginfod >/dev/null ||
        apt_install "mariadb-server-core$suffix" python3-mysqldb libjemalloc2 debuginfod
}

# slow_query [OPTION]: the README's first example, on a client that is waiting for its input.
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

    ltrace "$@" -o trace -ttTg -x mysql_real_query -p "$client" 2>messages.log 3>&- &
    local tracer=$!
    await "/proc/$client/status" 'TracerPid:\s+[1-9]'
    until grep -qs 'SELECT 0' trace; do
        kill -0 "$tracer"
        echo 'SELECT 0' >&3
        sleep 0.2
    done
    echo 'SELECT sleep(1)' >&3
    await trace 'mysql_real_query\(0x[0-9a-f]+, "SELECT sleep\(1\)", 15\) += 0 <[1-9]\.[0-9]{6}>'
    [[ $* != --fast ]] || has "/proc/$client/maps" ltrace
    kill -TERM "$tracer"
    wait "$tracer" || true

    echo 'SELECT 42' >&3
    exec 3>&-
    wait "$client"
    has client.log '^row 42'
}

# other_features [OPTION]
other_features() {
    ltrace "$@" -o shown --failed -e 'stat*+*open*' ls /nowhere || (($? == 2))
    has shown '"/nowhere".* ENOENT \(No such file or directory\)'
    ltrace "$@" -o shown -f -S -u nobody sh -c 'id -un >&2' 2>user
    has shown 'execve@SYS\(.*id"'
    has user '^nobody$'
    ltrace "$@" -o shown -w 3 -e malloc ls /
    has shown '^ > '
    ltrace "$@" --save=saved ls /
    ltrace --load=saved -c >shown
    has shown ' readdir$'
    ltrace "$@" -w 8 --format=flamegraph -o shown ls /
    has shown '</svg>'
    ltrace --list -x 'fopen*' ls >shown
    has shown fopen
}

debug_server() {
    rm -rf ~/.cache/debuginfod_client ~/.debuginfod_client_cache
    python3 -um http.server -b 127.0.0.1 -d release/served 0 >served.log &
    await served.log 'port [0-9]+'
    DEBUGINFOD_URLS=http://127.0.0.1:$(grep -Po 'port \K[0-9]+' served.log) \
        ltrace -o shown -gx twice release/stripped
    has shown '^twice\(21\) += 42$'
}

hook() {
    ltrace --hook=release/hook.so -e getuid id -ur >user
    has user '^4242$'
}

allocations() {
    ltrace --allocs=perl.allocs -w 4 perl -e 'my @all = map { "x" x rand 2000 } 1 .. 2000'
    ltrace-allocs stats perl.allocs >shown
    has shown malloc
    ltrace-allocs compare perl.allocs glibc libjemalloc.so.2 >shown
    has shown '^libjemalloc.so.2 '
}
