/* Samples itself, and prints its own stacks between spells of work:
 *
 *     cc -O2 watch.c $(pkg-config --cflags --libs sonde) -o watch
 *     ./watch
 */
#include <sonde/sonde.h>

#include <stdio.h>

__attribute__((noinline)) static void work(void)
{
    for (volatile long step = 0; step < 20000000; step++)
        continue;
}

/* Takes what has come, without waiting for more, and returns the number of samples. */
static int print_samples(SondeStream *stream, SondeError **error)
{
    int count = 0;
    const SondeRecord *record;
    while (sonde_stream_next(stream, 0, &record, error) == SONDE_NEXT_RECORD) {
        if (!record->sample)
            continue;
        for (size_t i = 0; i < record->sample->frame_count; i++)
            printf("%s%s", i ? " < " : "", record->sample->frames[i]->function);
        printf("\n");
        count++;
    }
    return count;
}

int main(void)
{
    SondeSampleOptions options = {.size = sizeof options, .frequency = 200};
    SondeError *error = NULL;
    SondeStream *stream = sonde_stream_sample(&options, &error);
    if (stream) {
        for (int count = 0; count < 20 && !error; count += print_samples(stream, &error))
            work();
        sonde_stream_stop(stream);
        print_samples(stream, &error);
        for (size_t i = 0; sonde_stream_notice(stream, i); i++)
            fprintf(stderr, "%s\n", sonde_stream_notice(stream, i));
        sonde_stream_free(stream);
    }
    if (!error)
        return 0;
    fprintf(stderr, "%s\n", sonde_error_message(error));
    sonde_error_free(error);
    return 1;
}
