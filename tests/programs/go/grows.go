// Recursion that outgrows its stack several times over.
package main

import "fmt"

type Well struct{ depth int }

//go:noinline
func (well *Well) descend(n int) int {
	var ballast [100]int
	ballast[n%100] = n
	if n == well.depth {
		return 0
	}
	return well.descend(n+1) + 1 + ballast[(n+1)%100]
}

func main() {
	well := Well{40}
	fmt.Println(well.descend(0))
}
