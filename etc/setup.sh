# shellcheck shell=bash disable=SC2034
# The packages that the project needs, and the set-up steps that its scripts share.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
codename=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release 2>/dev/null || true)

# Debian's names, which Ubuntu shares. Only the build has those of other systems too.
build_packages=(
    gcc libc6-dev make cmake ninja-build libelf-dev libdw-dev libdebuginfod1 libunwind-dev
    libiberty-dev libseccomp-dev libzstd-dev liblzma-dev zlib1g-dev
)
fedora_packages=(
    gcc glibc-devel make cmake ninja-build elfutils-libelf-devel elfutils-devel libunwind-devel
    zydis-devel binutils-devel libseccomp-devel libzstd-devel xz-devel zlib-devel
)
arch_packages=(gcc make cmake ninja libelf libunwind zydis binutils libseccomp zstd xz zlib)
alpine_packages=(
    gcc musl-dev linux-headers make cmake samurai elfutils-dev libunwind-dev zydis-dev binutils-dev
    libseccomp-dev zstd-dev xz-dev zlib-dev
)

# These releases have no package of Zydis 4, so its source is fetched from a later one.
case $codename in
bullseye) zydis_codename=bookworm ;;
jammy) zydis_codename=noble ;;
*) zydis_codename='' build_packages+=(libzydis-dev) ;;
esac
[[ -z $zydis_codename ]] || build_packages+=(xz-utils)

# The gcc that the release's libstdc++ comes from.
case $codename in
bullseye) gcc_version=10 ;;
bookworm | jammy) gcc_version=12 ;;
*) gcc_version=14 ;;
esac

release_packages=(dpkg-dev file xz-utils)

# mariadb-server-core and redis-tools hold the servers without their system services, so
# installing them starts nothing. php-fpm and postgresql have no such package; the tests start
# servers of their own.
test_packages=(
    libcmocka-dev python3 python3-pytest python3-pytest-xdist
    g++ gcc-multilib g++-multilib clang libclang-rt-dev lld mold musl-tools libc6-dbg
    mariadb-server-core mariadb-client-core python3-mysqldb libdbd-mysql-perl ruby ruby-mysql2
    php-cli php-mysql redis-tools gunicorn puma php-fpm libpython3-dev
    postgresql python3-{pymysql,aiomysql,psycopg2,psycopg,pg8000,asyncpg,apsw} ruby-{pg,sqlite3}
    libdbd-{mariadb,pg,sqlite3}-perl php-{pgsql,sqlite3}
    libmariadb-dev libpq-dev libsqlite3-dev libssl-dev libcurl4-openssl-dev libbz2-dev
    libxml2-dev libglib2.0-dev pkg-config
    gdb "libstdc++6-$gcc_version-dbg" manpages-dev
    debuginfod dwz strace chromium tmux jq sqlite3 openssl curl xz-utils systemtap-sdt-dev
    "${release_packages[@]}" lintian man-db zsh bash-completion
    libjemalloc2 libtcmalloc-minimal4 libmimalloc-dev zstd
    ocaml-nox luajit
)
[[ $codename != trixie ]] || test_packages+=(binutils-gold) # no longer part of binutils
command -v go >/dev/null || test_packages+=(golang-go)
command -v node >/dev/null || test_packages+=(nodejs)
command -v rustc >/dev/null || test_packages+=(rustc)

lint_packages=(git clang-format clang-tidy shellcheck mypy python3-venv)
fuzz_packages=(clang libclang-rt-dev)
soak_packages=(nodejs ocaml-nox default-jdk-headless luajit libpython3.11-testsuite)
bench_packages=(
    python3 ltrace strace uftrace time redis-tools gunicorn python3-venv
    heaptrack libjemalloc2 libtcmalloc-minimal4 libmimalloc-dev ruby php-cli sqlite3
    mariadb-server-core mariadb-client-core postgresql python3-{mysqldb,pymysql,psycopg2}
)

as_root() {
    if ((EUID == 0)); then
        "$@"
    elif command -v sudo >/dev/null; then
        sudo "$@"
    else
        echo "As root, run: $*" >&2
        return 1
    fi >&2 </dev/null
}

# install_missing DEBIAN_PACKAGE...
install_missing() {
    local package missing=()
    if ! command -v dpkg-query >/dev/null; then
        echo "This is not Debian or Ubuntu, so these packages are taken as installed: $*" >&2
        return
    fi
    for package; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    echo "Installing ${missing[*]}" >&2
    as_root apt-get -qq update || echo "Trying the old package lists" >&2
    as_root env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=120 \
        install --no-install-recommends "${missing[@]}"
}

install_build_packages() {
    if command -v dnf >/dev/null && [[ ! -e /etc/debian_version ]]; then
        rpm -q --whatprovides "${fedora_packages[@]}" >/dev/null ||
            as_root dnf install -y "${fedora_packages[@]}"
    elif [[ -e /etc/arch-release ]]; then
        pacman -T "${arch_packages[@]}" >/dev/null ||
            as_root pacman -S --needed --noconfirm "${arch_packages[@]}"
    elif [[ -e /etc/alpine-release ]]; then
        apk info -e "${alpine_packages[@]}" >/dev/null || as_root apk add "${alpine_packages[@]}"
    else
        install_missing "${build_packages[@]}"
    fi
}

# configure FOLDER [CMAKE_OPTION...]. A folder that is already there keeps its generator.
configure() {
    if [[ $zydis_codename && ! -e $root/$1/zydis ]]; then
        "$root/etc/cmake/fetch-zydis" "$root/$1/zydis"
    fi
    CMAKE_GENERATOR=Ninja cmake -S "$root" -B "$root/$1" "${@:2}" >/dev/null
}

# compile FOLDER [TARGET...]
compile() {
    local targets=("${@:2}")
    cmake --build "$root/$1" --parallel "$(nproc)" --target "${targets[@]:-all}" >&2
}
