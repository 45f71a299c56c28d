/* Stands in for a 32-bit collector where there is no 32-bit libc to build one with. The loader
 * would otherwise complain on the program's standard error. */
const char sonde_collector_is_absent = 1;
