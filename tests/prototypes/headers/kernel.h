/* Kernel constants that glibc does not repeat. Some of these headers clash with glibc's. */
#if __has_include(<asm/prctl.h>)
#include <asm/prctl.h>
#endif
#include <asm/signal.h>
#include <linux/capability.h>
#include <linux/close_range.h>
#include <linux/fs.h>
#include <linux/futex.h>
#include <linux/membarrier.h>
#include <linux/net.h>
#include <linux/sched.h>
#include <linux/seccomp.h>
