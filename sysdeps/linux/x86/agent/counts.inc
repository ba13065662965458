/* The two cheapest things that can happen to a call, for trampolines.S: it is only counted, or its
 * time is added to its counter. paths.c and sums.c do the same for any call, at twice the cost;
 * these macros take the usual one, and else go to `other`, having changed nothing that lasts.
 *
 * They do not set `busy`, since they never wait: the tracer steps a thread out of them. */

/* Leaves the struct agent_thread in rcx, if its binding is at home. Uses rdx. */
.macro find_thread other
8:  mov %fs:0, %rdx
9:  may_fault 8b, 9b, \other
    imul $HASH_FACTOR, %rdx, %rcx
    shr $HASH_SHIFT - BINDING_SHIFT, %rcx
    and $(BINDING_COUNT - 1) << BINDING_SHIFT, %ecx
    add bindings(%rip), %rcx
    cmp %rdx, (%rcx)
    jne \other
    mov BINDING_THREAD(%rcx), %rcx
    test %rcx, %rcx
    jz \other
.endm

    .pushsection .data.rel.ro, "aw"
    .p2align 3
bindings:
    .quad agent_tables + TABLES_BINDINGS
    .popsection

/* Leaves the newest struct agent_stub_table in rcx. Uses rax. */
.macro find_stub_table
    movzbl agent_tables(%rip), %ecx
    lea agent_tables + TABLES_STUB_TABLES(%rip), %rax
    shl $STUB_TABLE_SHIFT, %ecx
    add %rax, %rcx
.endm

/* Given the thread in rcx, leaves the call's key in rdx and its first place in rax. */
.macro find_open_call
    lea FRAME_SIZE(%rsp), %rdx
    imul $HASH_FACTOR, %rdx, %rax
    shl $OPEN_CALL_KEY_SHIFT, %rdx
    shr $HASH_SHIFT, %rax
    and THREAD_OPEN_CALL_MASK(%rcx), %eax
    imul agent_state + STATE_OPEN_CALL_SIZE(%rip), %eax
    add THREAD_FIRST_OPEN_CALL(%rcx), %rax
.endm

/* Leaves the time in rax. Uses rdx. */
.macro read_counter
    rdtsc
    shl $32, %rdx
    or %rdx, %rax
.endm

/* At an entry, with the link on top of the stack, and no frame yet. Uses rcx and rdx. */
.macro skip_call other
    find_thread \other
    cmpb $0, THREAD_BUSY(%rcx) /* in a hook */
    jne \other
    mov (%rsp), %rdx
    add $SITE_TO_GO - SITE_TO_RETURN, %rdx
    mov %rdx, FRAME_DESTINATION - FRAME_LINK(%rsp)
    mov SITE_BLIND_COUNTER - SITE_TO_GO(%rdx), %edx
    cmp THREAD_COUNTER_COUNT(%rcx), %edx
    jae \other
    shl $COUNTER_SHIFT, %rdx
    add THREAD_COUNTERS(%rcx), %rdx
    mov COUNTER_COUNTDOWN(%rdx), %ecx
    sub $1, %ecx
    jb \other
    mov %ecx, COUNTER_COUNTDOWN(%rdx)
    addq $1, COUNTER_SKIPPED(%rdx)
.endm

/* At an entry, with the link in rsi. Uses rax, rcx, rdx, rdi and r8. */
.macro begin_sum other
    find_stub_table
    lea SITE_TO_GO - SITE_TO_RETURN(%rsi), %rdi
    mov FRAME_RETURN_ADDRESS(%rsp), %rdx
    lea (%rdx,%rdi,4), %rax
    imul $HASH_FACTOR, %rax, %rax
    shr $HASH_SHIFT, %rax
    and STUB_TABLE_INDEX_MASK(%rcx), %eax
    mov STUB_TABLE_INDEX(%rcx), %r8
    movzwl (%r8,%rax,2), %r8d
    lea machine_stubs(%rip), %rax
    lea (%rax,%r8,STUB_SIZE / 2), %rax
    lea (%rax,%r8,STUB_SIZE / 2), %rax
    mov %rax, FRAME_DESTINATION(%rsp)
    mov %rdi, FRAME_TARGET(%rsp)
    mov STUB_TABLE_BIAS(%rcx), %rcx
    lea (%rcx,%rax,2), %rax
    cmp %rdx, STUB_RETURN_TO(%rax)
    jne \other
    cmp %rdi, STUB_TARGET(%rax)
    jne \other
    mov agent_state + STATE_EPOCH(%rip), %edx
    cmp %edx, STUB_EPOCH(%rax)
    jne \other
    cmpw $0, STUB_DEPTH_AND_USE(%rax)
    jne \other

    find_thread \other
    mov SITE_COUNTER - SITE_TO_RETURN(%rsi), %edi
    cmp THREAD_COUNTER_COUNT(%rcx), %edi
    jae \other
    shl $COUNTER_SHIFT, %rdi
    add THREAD_COUNTERS(%rcx), %rdi
    cmpw $0, COUNTER_PERIOD(%rdi)
    jne \other
    find_open_call
    cmpq $0, OPEN_CALL_KEY(%rax)
    jne \other

    bts $8 * (OPEN_CALL_WEIGHT - OPEN_CALL_STUB), %r8 /* which is not apart, and has weight 1 */
    mov %r8, OPEN_CALL_STUB(%rax)
    mov %rdx, OPEN_CALL_KEY(%rax)
    mov COUNTER_TIME(%rdi), %rdx
    mov %rdx, OPEN_CALL_TIME_BEFORE(%rax)
    addq $1, COUNTER_CALLS(%rdi)
    mov %rax, %rcx
    read_counter
    mov %rax, OPEN_CALL_TIME(%rcx)
.endm

/* At a return, with the link in rsi. Uses that, rax, rcx, rdx and rdi. A call that is in this
 * thread's table is of this attachment, and its counter is there. */
.macro end_sum other
    find_stub_table
    mov STUB_TABLE_BIAS(%rcx), %rdi
    lea -2 * STUB_TO_RETURN(%rdi,%rsi,2), %rdi
    mov STUB_RETURN_TO(%rdi), %rax
    mov %rax, FRAME_RETURN_ADDRESS(%rsp)
    find_thread \other
    find_open_call
    cmp %rdx, OPEN_CALL_KEY(%rax)
    jne \other
    lea machine_stubs(%rip), %rdx
    sub %rdx, %rsi
    shr $STUB_SHIFT, %rsi
    cmp %esi, OPEN_CALL_STUB(%rax) /* and it is not apart */
    jne \other

    mov %rax, %rsi
    read_counter
    sub OPEN_CALL_TIME(%rsi), %rax
    jb \other
    mov OPEN_CALL_WEIGHT(%rsi), %edx
    imul %rdx, %rax
    add OPEN_CALL_TIME_BEFORE(%rsi), %rax
    movq $0, OPEN_CALL_KEY(%rsi)
    mov STUB_TARGET(%rdi), %rdi
    mov SITE_COUNTER - SITE_TO_GO(%rdi), %edi
    shl $COUNTER_SHIFT, %rdi
    add THREAD_COUNTERS(%rcx), %rdi
    cmp COUNTER_TIME(%rdi), %rax
    cmovb COUNTER_TIME(%rdi), %rax
    mov %rax, COUNTER_TIME(%rdi)
.endm
