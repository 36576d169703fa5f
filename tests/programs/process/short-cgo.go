// Works briefly in C, runs a child, and ends by Go's own system call.
package main

// void __attribute__((noinline)) work_in_c(void) { for (volatile long i = 0; i < 200000000; i++) {} }
import "C"
import "os/exec"

func main() {
	C.work_in_c()
	exec.Command("/bin/true").Run()
}
