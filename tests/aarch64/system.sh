# shellcheck shell=bash
# Unpacks an arm64 Debian system and a cross compiler into the folder $system.
# apt runs on a state of its own, so the host's packages and architectures stay as they are.
# shellcheck disable=SC2154

guest_packages=(
    libc6-dev libstdc++-12-dev musl-dev libelf-dev libdw-dev libdebuginfod-dev libunwind-dev
    libiberty-dev libseccomp-dev libzstd-dev liblzma-dev zlib1g-dev libcmocka-dev
    busybox-static bash dash coreutils grep sed util-linux mount perl-base libc-bin base-passwd
    python3-pytest strace systemtap-sdt-dev libc6-dbg binutils jq tmux ncurses-base zstd ruby
    sqlite3 libjemalloc2 libtcmalloc-minimal4 libmimalloc2.0
)

# The test programs are compiled by gcc and linked by bfd, as users' programs are. Installing these
# would remove gcc-multilib.
cross_packages=({cpp,gcc,g++}-12-aarch64-linux-gnu binutils-aarch64-linux-gnu)

host_mirror() {
    # shellcheck disable=SC2016
    apt-get indextargets --no-release-info --format '$(REPO_URI)' 'Release: bookworm' | sed -n 1p
}

# use_suite SUITE: points private_apt at a Debian suite.
use_suite() {
    local architectures
    architectures=arm64,$(dpkg --print-architecture)
    apt_state=$system/apt/$1
    mkdir -p "$apt_state"/{lists,archives}/partial
    : >"$apt_state/status"
    echo "deb [arch=$architectures target=Packages signed-by=/usr/share/keyrings/debian-archive-keyring.gpg]" \
        "${DEBIAN_MIRROR:-$(host_mirror)} $1 main" >"$apt_state/sources.list"
    cat >"$apt_state/apt.conf" <<END
#clear APT::Update;
#clear APT::Architectures;
APT { Architecture "arm64"; Architectures "$architectures"; Sandbox::User "$(id -un)"; };
Dir::State "$apt_state";
Dir::State::status "$apt_state/status";
Dir::Cache "$apt_state";
Dir::Cache::pkgcache "pkgcache.bin";
Dir::Etc { sourcelist "$apt_state/sources.list"; sourceparts "-"; };
Acquire::Retries "3";
END
    private_apt get update --error-on=any
}

private_apt() {
    "apt-$1" -c "$apt_state/apt.conf" -qq "${@:2}" </dev/null
}

# unpack FOLDER PACKAGE...: without their dependencies.
unpack() {
    local package
    mkdir -p "$1"
    (cd "$1" && private_apt get download "${@:2}")
    for package in "$1"/*.deb; do
        dpkg-deb --extract "$package" "$1"
        rm "$package"
    done
}

unpack_root() {
    local link guest=$system/root
    private_apt get install --download-only --no-install-recommends "${guest_packages[@]}"
    mkdir -p "$guest"/{proc,sys,dev,tmp,mnt}
    printf '%s\0' "$apt_state"/archives/*.deb |
        xargs -0 -P "$(nproc)" -I PACKAGE dpkg-deb --extract PACKAGE "$guest"
    find "$guest" -type l -lname '/*' | while read -r link; do
        ln -sfnr "$guest$(readlink "$link")" "$link"
    done
    ln -sfr "$guest"/{,usr/}lib/aarch64-linux-musl/libc.so # as its installation would
    cp "$guest/usr/share/base-passwd/passwd.master" "$guest/etc/passwd"
    cp "$guest/usr/share/base-passwd/group.master" "$guest/etc/group"
    # Emulated, Python would take a minute over this at each start.
    /usr/bin/python3 -m compileall -qq -j 0 "$guest"/usr/lib/python3{,.11} || true
}

# prepare_system: does nothing if the folder is up to date.
prepare_system() {
    local host wanted="${guest_packages[*]} ${cross_packages[*]}"
    [[ $(cat "$system/packages" 2>/dev/null) != "$wanted" ]] || return 0
    echo "Unpacking an arm64 system into $system" >&2
    rm -rf "$system"/{root,cross,packages}
    host=$(dpkg --print-architecture)
    use_suite bookworm
    unpack_root
    unpack "$system/cross" "${cross_packages[@]/%/:$host}"
    echo "$wanted" >"$system/packages"
}

# prepare_tools: fills $system/bin.
prepare_tools() {
    local tool
    mkdir -p "$system/bin"
    for tool in gcc g++ musl-gcc clang clang++ go as ld ld.bfd ld.gold objcopy strip; do
        ln -sf "$root/tests/aarch64/cross-tool" "$system/bin/$tool"
    done
    ln -sf /usr/bin/ld.lld /usr/bin/ld.mold "$system/bin"
    sed -E "s,( |-L)(/usr/(lib|include)/aarch64-linux-musl),\1$system/root\2,g
            s,^/usr/,$system/root&," \
        "$system/root/usr/lib/aarch64-linux-musl/musl-gcc.specs" >"$system/musl.specs"
}
