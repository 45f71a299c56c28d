/* Samples itself, and between spells of work prints what share of its time that work takes:
 *
 *     cc -O2 watch.c $(pkg-config --cflags --libs sonde) -o watch
 *     ./watch
 */
#include <sonde/sonde.h>

#include <stdio.h>
#include <string.h>

__attribute__((noinline)) static void work(void)
{
    for (volatile long step = 0; step < 20000000; step++)
        continue;
}

typedef struct {
    int samples;
    int in_work;
} Tally;

/* Takes what has come, without waiting for more. */
static void catch_up(SondeStream *stream, Tally *tally, SondeError **error)
{
    const SondeRecord *record;
    while (sonde_stream_next(stream, 0, &record, error) == SONDE_NEXT_RECORD) {
        if (record->sample) {
            tally->samples++;
            tally->in_work += strcmp(record->sample->frames[0]->function, "work") == 0;
        }
    }
    printf("%d of %d samples in work\n", tally->in_work, tally->samples);
}

int main(void)
{
    SondeSampleOptions options = {.size = sizeof options, .frequency = 200};
    SondeError *error = NULL;
    SondeStream *stream = sonde_stream_sample(&options, &error);
    if (stream) {
        Tally tally = {0, 0};
        while (tally.samples < 30 && !error) {
            work();
            catch_up(stream, &tally, &error);
        }
        sonde_stream_stop(stream);
        catch_up(stream, &tally, &error);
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
