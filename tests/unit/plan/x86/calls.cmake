set(abis x86_64 i386)
set(machines -m64 -m32)
set(caller_options -msse2)
