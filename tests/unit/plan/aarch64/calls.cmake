set(abis aarch64)
set(machines -march=armv8-a)
