// Calls a C library from several goroutines.
package main

// long mark(long x);
import "C"

import (
	"fmt"
	"sync"
)

func main() {
	var group sync.WaitGroup
	for first := 0; first < 200; first += 50 {
		group.Add(1)
		go func(first int) {
			defer group.Done()
			for x := first; x < first+50; x++ {
				if int(C.mark(C.long(x))) != 5*x+2 {
					panic("wrong result")
				}
			}
		}(first)
	}
	group.Wait()
	fmt.Println("ledger returned mark 0 200\ndone")
}
