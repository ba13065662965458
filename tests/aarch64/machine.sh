# shellcheck shell=bash
# Runs a job in an emulated arm64 machine that has no network.
# shellcheck disable=SC2154

# make_initramfs KERNEL_FOLDER RUN_FOLDER
make_initramfs() {
    local files=$2/initramfs
    mkdir -p "$files" "$system/root$root"
    cp -r "$1/modules" "$system/root/bin/busybox" "$root/tests/aarch64/init" "$2/job" "$files"
    echo "$root" >"$files/path"
    (cd "$files" && find . | cpio --quiet -o -H newc) >"$2/initramfs.cpio"
}

# serve_builds REQUESTS_FOLDER PID: answers on-host for as long as that process lives.
serve_builds() {
    local request status
    while kill -0 "$2" 2>/dev/null; do
        for request in "$1"/*.folder; do
            [[ -f $request ]] || continue
            request=${request%.folder} status=0
            (cd "$(<"$request.folder")" && PATH=$system/bin:$PATH sh -e "$request.script") \
                &>"$request.log" || status=$?
            echo "$status" >"$request.folder"
            mv "$request.folder" "$request.status"
        done
        sleep 0.05
    done
}

# prepare_emulator CORES: sets $emulator. With parallel processors, Debian 12's QEMU goes on running
# code that one of them has overwritten. The newer one needs the same libraries.
prepare_emulator() {
    emulator=qemu-system-aarch64
    (($1 > 1)) || return 0
    emulator=$system/emulator/usr/bin/$emulator
    [[ ! -x $emulator ]] || return 0
    echo "Unpacking a newer QEMU" >&2
    use_suite bookworm-backports
    unpack "$system/emulator.new" "qemu-system-arm:$(dpkg --print-architecture)"
    mv -T "$system/emulator.new" "$system/emulator"
}

# Two processors need a host core each, since they wait for each other at every TLB flush; on one
# host thread they would take turns of 100 ms. Without random addresses, QEMU can use its
# translations again in the next process.
#
# boot CPU CORES KERNEL_FLAVOUR RUN_FOLDER SECONDS: runs the bash script RUN_FOLDER/job. Meanwhile,
# RUN_FOLDER/pid names the process that ends the machine.
boot() {
    local kernel=$system/kernel-$3 run=$4 share=local,security_model=none,multidevs=remap
    prepare_emulator "$2"
    make_initramfs "$kernel" "$run"
    mkdir "$run/requests"
    timeout --foreground "$5" "$emulator" -M virt -cpu "$1" -smp "$2" -m 1G -nic none \
        -accel tcg,thread=multi -nodefaults -display none -serial stdio -no-reboot \
        -kernel "$kernel/image" -initrd "$run/initramfs.cpio" \
        -append 'console=ttyAMA0 quiet loglevel=2 panic=-1 mitigations=off cryptomgr.notests norandmaps' \
        -fsdev "$share,id=system,readonly=on,path=${system//,/,,}/root" \
        -device virtio-9p-device,fsdev=system,mount_tag=system \
        -fsdev "$share,id=checkout,path=${root//,/,,}" \
        -device virtio-9p-device,fsdev=checkout,mount_tag=checkout </dev/null &
    echo $! >"$run/pid"
    serve_builds "$run/requests" $!
    wait $! || echo "The emulator failed, or had not finished after $5 seconds" >&2
    rm "$run/pid"
}
