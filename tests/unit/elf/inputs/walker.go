package main

import "syscall"

// Only init is sure to run on the first thread.
func init() { middle() }

//go:noinline
func inner() {
	syscall.RawSyscall(syscall.SYS_TKILL, uintptr(syscall.Gettid()), uintptr(syscall.SIGSTOP), 0)
}

//go:noinline
func middle() { inner() }

func main() {}
