# kernel.c answers in the kernel's place.
target_link_options(process_test_loop PRIVATE
                    LINKER:--wrap=ptrace,--wrap=waitpid,--wrap=ptrace_clone_flags)
