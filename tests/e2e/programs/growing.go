// Goroutines whose stacks grow, and so move, while traced calls are open on them.
package main

import (
	"fmt"
	"runtime"
	"sync"
)

const goroutines, depth = 4, 200

//go:noinline
func descend(left int) int {
	var ballast [64]int
	ballast[left%64] = left
	if left == 0 {
		runtime.GC()
		return 0
	}
	return descend(left-1) + ballast[left%64]
}

func main() {
	var group sync.WaitGroup
	for i := 0; i < goroutines; i++ {
		group.Add(1)
		go func() {
			defer group.Done()
			if descend(depth) != depth*(depth+1)/2 {
				panic("wrong sum")
			}
		}()
	}
	group.Wait()
	fmt.Println("calls", goroutines*(depth+1))
}
