// Each function is called a number of times that is its own.
package main

var sink int

type square struct{ side int }

//go:noinline
func (s *square) grow() {
	s.side++ /* go_line */
}

func folded(value int) {
	sink += value
}

//go:noinline
func keep[T any](value T) T {
	sink++
	return value
}

func main() {
	s := &square{}
	for i := 0; i < 2; i++ {
		s.grow()
	}
	for i := 0; i < 3; i++ {
		folded(i)
	}
	for i := 0; i < 2; i++ {
		keep(i)
		keep("text")
	}
}
