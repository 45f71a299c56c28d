// Spends its time at the end of a known chain of calls, or in the runtime, as its argument says.
package main

import (
	"os"
	"runtime"
	"syscall"
	"time"
)

var sink int

func mix(value int) int {
	return (value*value + 7) ^ (value*value)>>3 // mix
}

// It needs no frame, so it leaves the frame pointer as its caller set it.
//
//go:noinline
func leaf(value int) int {
	for i := 0; i < 100000; i++ {
		value = mix(value) // leaf
	}
	return value
}

func folded(value int) int {
	return leaf(value) + 1 // folded
}

//go:noinline
func middle() {
	sink = folded(sink) // middle
}

//go:noinline
func allocate() {
	runtime.GC()
	runtime.Gosched()
}

//go:noinline
func signal() {
	syscall.Tgkill(os.Getpid(), syscall.Gettid(), syscall.SIGURG)
}

// It counts CPU time, so that a busy machine gives as many samples.
func busyFor(limit time.Duration) bool {
	var usage syscall.Rusage
	syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano()+usage.Stime.Nano()) < limit
}

func main() {
	work := map[string]func(){"plain": middle, "collect": allocate, "signal": signal}[os.Args[1]]
	for busyFor(250 * time.Millisecond) {
		work() // main
	}
}
