/* lesser_kernel FLAW COMMAND...: runs a command as if on a kernel that is "old", like Linux 4.18,
 * or "strict", and does not let /proc/PID/mem write code. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { FIRST_NEW_CALL = 424, FIRST_NEW_REQUEST = 0x420e /* PTRACE_GET_SYSCALL_INFO */ };

#define LOAD(member) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, member))
#define FAIL_IF(test, value, error)                                                                \
    BPF_JUMP(BPF_JMP | (test) | BPF_K, value, 0, 1),                                               \
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | (error))
#define ALLOW BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)

static struct sock_filter old[] = {LOAD(nr),
                                   FAIL_IF(BPF_JGE, FIRST_NEW_CALL, ENOSYS),
                                   BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_ptrace, 0, 3),
                                   LOAD(args[0]),
                                   FAIL_IF(BPF_JGE, FIRST_NEW_REQUEST, EIO),
                                   ALLOW};
static struct sock_filter strict[] = {LOAD(nr), FAIL_IF(BPF_JEQ, SYS_pwrite64, EIO), ALLOW};

int main(int count, char **words)
{
    struct sock_fprog filter = {sizeof old / sizeof *old, old};
    if (count > 2 && !strcmp(words[1], "strict"))
        filter = (struct sock_fprog){sizeof strict / sizeof *strict, strict};
    return count < 3 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
           prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) || execv(words[2], words + 2);
}
