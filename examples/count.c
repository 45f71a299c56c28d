/* Counts what it costs to touch a thousand new pages:
 *
 *     cc count.c $(pkg-config --cflags --libs sonde) -o count
 *     ./count page-faults,instructions
 */
#include <sonde/sonde.h>

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

static void touch_pages(size_t count)
{
    size_t page = (size_t)getpagesize();
    char *bytes = mmap(NULL, count * page, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (bytes == MAP_FAILED)
        return;
    madvise(bytes, count * page, MADV_NOHUGEPAGE);
    for (size_t i = 0; i < count; i++)
        bytes[i * page] = 1;
    munmap(bytes, count * page);
}

int main(int argc, char **argv)
{
    SondeCountOptions options = {.size = sizeof options,
                                 .events = argc > 1 ? argv[1] : "task-clock,page-faults"};
    SondeError *error = NULL;
    SondeCounters *counters = sonde_counters_open(&options, &error);
    if (!counters) {
        fprintf(stderr, "%s\n", sonde_error_message(error));
        sonde_error_free(error);
        return 1;
    }
    touch_pages(1000);
    for (const SondeCount *const *count = sonde_counters_read(counters); *count; count++)
        printf("%s %.0f %s\n", (*count)->event, (*count)->value, (*count)->unit);
    for (size_t i = 0; sonde_counters_notice(counters, i); i++)
        fprintf(stderr, "%s\n", sonde_counters_notice(counters, i));
    sonde_counters_free(counters);
    return 0;
}
