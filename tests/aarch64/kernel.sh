# shellcheck shell=bash
# Provides the guest's kernels. Each is $system/kernel-FLAVOUR/image, with a folder of modules.
# shellcheck disable=SC2154

# The file system of the guest, in the order of their dependencies. A kernel may have some built in.
kernel_modules=(virtio_mmio netfs fscache 9pnet 9pnet_virtio 9p)

# unpack_kernel FOLDER SUITE FLAVOUR
unpack_kernel() {
    local package module number=10
    echo "Unpacking the kernel linux-image-$3" >&2
    use_suite "$2"
    package=$(private_apt cache depends "linux-image-$3" | grep -om1 'linux-image-[0-9][^ ]*')
    unpack "$1/package" "$package"
    for module in "${kernel_modules[@]}"; do
        number=$((number + 1))
        find "$1/package" -name "$module.ko*" -exec xz -dcf {} + >"$1/modules/$number-$module.ko"
    done
    find "$1/modules" -type f -empty -delete
    mv "$1"/package/boot/vmlinuz-* "$1/image"
}

# compile_kernel FOLDER CONFIGURATION: from Debian's source.
compile_kernel() {
    local prefix=$system/cross/usr/bin/aarch64-linux-gnu- source=$1/package/linux-source-6.1
    local make=(env LD_LIBRARY_PATH="$system/cross/usr/lib/x86_64-linux-gnu" make -s -C "$source"
        -j "$(nproc)" ARCH=arm64 CROSS_COMPILE="$prefix" CC="${prefix}gcc-12")
    echo "Compiling a kernel from ${2#"$root/"}, which takes some minutes" >&2
    install_missing make flex bison bc
    use_suite bookworm
    unpack "$1/package" linux-source-6.1
    tar -C "$1/package" -xf "$1"/package/usr/src/linux-source-6.1.tar.xz
    "${make[@]}" KCONFIG_ALLCONFIG="$2" allnoconfig >&2
    "${make[@]}" Image >&2
    mv "$source/arch/arm64/boot/Image" "$1/image"
}

# prepare_kernel FLAVOUR
prepare_kernel() {
    local folder=$system/kernel-$1
    [[ ! -f $folder/image ]] || return 0
    rm -rf "$folder"
    mkdir -p "$folder/modules"
    case $1 in
    arm64) unpack_kernel "$folder" bookworm "$1" ;;
    arm64-16k) unpack_kernel "$folder" bookworm-backports "$1" ;;
    arm64-64k) compile_kernel "$folder" "$root/tests/aarch64/64k.config" ;;
    esac
    rm -r "$folder/package"
}
