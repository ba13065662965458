# shellcheck shell=bash disable=SC2034
# The Debian 12 packages that the project needs, and the set-up steps that its scripts share.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

build_packages=(
    gcc libc6-dev cmake ninja-build pkg-config libelf-dev libdw-dev libdebuginfod-dev
    libunwind-dev libzydis-dev libiberty-dev libseccomp-dev libzstd-dev liblzma-dev zlib1g-dev
)

# mariadb-server-core and redis-tools hold the servers without their system services, so
# installing them starts nothing.
test_packages=(
    libcmocka-dev python3 python3-pytest python3-pytest-xdist
    g++ gcc-multilib g++-multilib clang libclang-rt-14-dev lld mold musl-tools libc6-dbg
    mariadb-server-core mariadb-client-core python3-mysqldb libdbd-mysql-perl ruby ruby-mysql2
    php-cli php-mysql redis-tools
    libmariadb-dev libpq-dev libsqlite3-dev libssl-dev libcurl4-openssl-dev libbz2-dev
    gdb libstdc++6-12-dbg manpages-dev
    debuginfod dwz strace chromium tmux jq sqlite3 openssl curl xz-utils systemtap-sdt-dev
    dpkg-dev file man-db zsh bash-completion
    libjemalloc2 libtcmalloc-minimal4 libmimalloc2.0 zstd
)
command -v go >/dev/null || test_packages+=(golang-go)
command -v rustc >/dev/null || test_packages+=(rustc)

lint_packages=(git clang-format clang-tidy shellcheck mypy python3-venv)
fuzz_packages=(clang libclang-rt-14-dev)
bench_packages=(
    python3 ltrace strace uftrace time redis-tools
    heaptrack libjemalloc2 libtcmalloc-minimal4 libmimalloc2.0 ruby sqlite3
)

# install_missing PACKAGE...
install_missing() {
    local package missing=() as_root=()
    if ! command -v dpkg-query >/dev/null; then
        echo "This is not Debian, so these packages are taken as installed: $*" >&2
        return
    fi
    for package; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    if ((EUID != 0)); then
        if ! command -v sudo >/dev/null; then
            echo "As root, run: apt-get install ${missing[*]}" >&2
            return 1
        fi
        as_root=(sudo)
    fi
    echo "Installing ${missing[*]}" >&2
    "${as_root[@]}" apt-get -qq update >&2 </dev/null || echo "Trying the old package lists" >&2
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=120 \
        install --no-install-recommends "${missing[@]}" >&2 </dev/null
}

# configure FOLDER [CMAKE_OPTION...]. A folder that is already there keeps its generator.
configure() {
    CMAKE_GENERATOR=Ninja cmake -S "$root" -B "$root/$1" "${@:2}" >/dev/null
}

# compile FOLDER [TARGET]
compile() {
    cmake --build "$root/$1" --parallel "$(nproc)" --target "${2:-all}" >&2
}
