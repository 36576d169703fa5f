// Built as a position-independent program without cgo, it has a loader but no libc, and takes the
// thread pointer for itself.
package main

import (
	"fmt"
	"runtime"
	"time"
)

func main() {
	runtime.LockOSThread()
	for start := time.Now(); time.Since(start) < 300*time.Millisecond; {
	}
	fmt.Println("done")
}
