/* A library for probed.c. */
long library_scale(long factor);

long library_scale(long factor)
{
    return 6 * factor;
}
