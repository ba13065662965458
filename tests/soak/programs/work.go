// Stacks that grow and move, garbage collection, panics, faults, and calls into C.
package main

// #include <stdlib.h>
import "C"

import (
	"fmt"
	"runtime"
	"sync"
)

type node struct{ left, right *node }

func tree(depth int) *node {
	if depth == 0 {
		return &node{}
	}
	return &node{tree(depth - 1), tree(depth - 1)}
}

func size(n *node) int {
	if n.left == nil {
		return 1
	}
	return 1 + size(n.left) + size(n.right)
}

func descend(depth int) int {
	var room [64]int
	room[depth%64] = depth
	if depth == 0 {
		return runtime.Callers(0, make([]uintptr, 1000))
	}
	return descend(depth-1) + room[depth%64]
}

func fault() (message string) {
	defer func() { message = fmt.Sprint(recover()) }()
	return fmt.Sprint(size(nil))
}

func main() {
	var group sync.WaitGroup
	results := make([]int, 8)
	for i := range results {
		group.Add(1)
		go func(i int) {
			defer group.Done()
			kept := tree(8)
			results[i] = descend(100 + i)
			runtime.GC()
			results[i] += size(kept) + int(C.labs(C.long(-i)))
		}(i)
	}
	group.Wait()
	fmt.Println(results, fault())
}
