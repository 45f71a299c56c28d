/* Stands in for a collector of the other width, where there is no libc to build that with. The
 * loader would otherwise complain on the program's standard error. The recorder knows it by its
 * single page of code. */
void sonde_collector_is_absent(void);

__attribute__((visibility("default"))) void sonde_collector_is_absent(void)
{
}
