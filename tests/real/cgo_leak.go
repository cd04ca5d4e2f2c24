// Loses a C string in each pass, from goroutines whose stacks grow and move.
package main

// #include <stdlib.h>
import "C"

import (
	"runtime"
	"strings"
	"sync"
	"time"
)

//go:noinline
func sendName(name string) {
	C.CString(name) // the leak
}

//go:noinline
func descend(depth int) int {
	var room [100]int
	if depth > 0 {
		return descend(depth-1) + room[depth%100]
	}
	C.free(C.malloc(64))
	return 0
}

func main() {
	for pass := 0; pass < 1000; pass++ {
		var group sync.WaitGroup
		for i := 0; i < 4; i++ {
			group.Add(1)
			go func(depth int) { descend(depth); group.Done() }(i * 40)
		}
		sendName(strings.Repeat("n", 999))
		group.Wait()
		if pass%100 == 0 {
			runtime.GC()
		}
		time.Sleep(time.Millisecond)
	}
}
