// Makes the program one that the C toolchain links.
package main

// static int one(void) { return 1; }
import "C"

func init() {
	sink = int(C.one())
}
