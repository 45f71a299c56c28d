/* usage: embedded samples|stacks|lines FILE
 *        embedded query FILE [NAME=VALUE]...    A word without = ends one query and begins another.
 *        embedded options FILE
 *        embedded count|sample process|thread
 * Uses libsonde, and prints what it gives. */
#include "burn.h"

#include <sonde/sonde.h>

#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <unistd.h>

static void print_outcome(SondeError *error)
{
    if (error)
        printf("error %d: %s\n", sonde_error_code(error), sonde_error_message(error));
    else
        printf("ok\n");
    sonde_error_free(error);
}

static void print_cell(const SondeColumn *column, size_t row)
{
    if (column->known && !column->known[row])
        return;
    if (column->type == SONDE_COLUMN_TEXT)
        printf("%s", column->labels[((const int32_t *)column->values)[row]]);
    else if (column->type == SONDE_COLUMN_INT64)
        printf("%" PRId64, ((const int64_t *)column->values)[row]);
    else if (column->type == SONDE_COLUMN_UINT64)
        printf("%" PRIu64, ((const uint64_t *)column->values)[row]);
    else
        printf("%.4f", ((const double *)column->values)[row]);
}

static void print_table(SondeTable *table)
{
    for (size_t i = 0; sonde_table_column(table, i); i++)
        printf("%s%s", i ? "," : "", sonde_table_column(table, i)->name);
    for (size_t row = 0; row < sonde_table_row_count(table); row++) {
        for (size_t i = 0; sonde_table_column(table, i); i++) {
            printf(i ? "," : "\n");
            print_cell(sonde_table_column(table, i), row);
        }
    }
    printf("\n");
    for (size_t i = 0; sonde_table_notice(table, i); i++)
        fprintf(stderr, "%s\n", sonde_table_notice(table, i));
    sonde_table_free(table);
}

static const char *value_of(char **words, const char *name)
{
    for (; *words && strchr(*words, '='); words++) {
        if (strncmp(*words, name, strlen(name)) == 0)
            return *words + strlen(name);
    }
    return NULL;
}

static void ask(SondeProfile *profile, char **words)
{
    do {
        SondeQuery query = {sizeof query,
                            value_of(words, "view="),
                            value_of(words, "metric="),
                            value_of(words, "sort="),
                            value_of(words, "where="),
                            value_of(words, "callers=")};
        SondeError *error = NULL;
        SondeTable *table = sonde_profile_query(profile, &query, &error);
        if (table)
            print_table(table);
        else
            print_outcome(error);
        while (*words && strchr(*words, '='))
            words++;
    } while (*words++);
}

static void read_profile(const char *what, const char *path, char **words)
{
    SondeReadOptions options = {sizeof options, strcmp(what, "lines") == 0 ? SONDE_LINES : 0};
    SondeError *error = NULL;
    SondeProfile *profile = sonde_profile_load(path, &options, &error);
    if (!profile) {
        print_outcome(error);
    } else if (strcmp(what, "query") == 0) {
        ask(profile, words);
        sonde_profile_free(profile);
    } else {
        SondeTable *table = strcmp(what, "samples") == 0 ? sonde_profile_samples(profile)
                                                         : sonde_profile_stacks(profile);
        sonde_profile_free(profile);
        print_table(table);
    }
}

static void try_options(const char *path)
{
    struct {
        SondeReadOptions known;
        uint64_t newer;
    } cases[] = {
        {{offsetof(SondeReadOptions, flags), UINT64_MAX}},
        {{sizeof cases[0]}},
        {{sizeof cases[0]}, 1},
        {{0}},
        {{sizeof cases[0], SONDE_THIS_THREAD}},
    };
    for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++) {
        SondeError *error = NULL;
        sonde_stream_free(sonde_stream_open(path, &cases[i].known, &error));
        print_outcome(error);
    }
    sonde_stream_free(sonde_stream_open("missing", NULL, NULL));
}

static NOINLINE void spend(size_t pages)
{
    size_t page = (size_t)getpagesize();
    char *bytes = mmap(NULL, pages * page, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(bytes, pages * page, MADV_NOHUGEPAGE);
    for (size_t i = 0; i < pages; i++)
        bytes[i * page] = 1;
    munmap(bytes, pages * page);
    burn(40);
}

/* One thread is there before the measuring starts, and one comes after. */
static pthread_barrier_t start;

static NOINLINE void *early(void *data)
{
    pthread_barrier_wait(&start);
    spend(2000);
    return NULL;
}

static NOINLINE void *late(void *data)
{
    spend(4000);
    return NULL;
}

static NOINLINE void run_all(pthread_t first)
{
    pthread_t second;
    pthread_barrier_wait(&start);
    pthread_create(&second, NULL, late, NULL);
    spend(1000);
    pthread_join(first, NULL);
    pthread_join(second, NULL);
}

static void count(pthread_t first, uint64_t flags)
{
    SondeCountOptions options = {sizeof options, flags, "page-faults,task-clock,duration_time"};
    SondeCounters *counters = sonde_counters_open(&options, NULL);
    run_all(first);
    sonde_counters_enable(counters, false);
    for (int step = 0; step < 3; step++) {
        const SondeCount *const *counts = sonde_counters_read(counters);
        printf("%.0f %.0f %f\n", counts[0]->value, counts[1]->value, counts[2]->value);
        sonde_counters_enable(counters, step == 1);
        spend(1000);
    }
    fprintf(stderr, "%s\n", sonde_counters_notice(counters, 0));
    sonde_counters_free(counters);
}

static void print_signals(void)
{
    FILE *status = fopen("/proc/thread-self/status", "re");
    for (char line[256]; status && fgets(line, sizeof line, status);) {
        if (strncmp(line, "SigBlk", 6) == 0 || strncmp(line, "SigCgt", 6) == 0 ||
            strncmp(line, "SigIgn", 6) == 0)
            printf("%s", line);
    }
    if (status)
        fclose(status);
}

static SondeNext print_samples(SondeStream *stream)
{
    const SondeRecord *record;
    SondeNext outcome;
    while ((outcome = sonde_stream_next(stream, -1, &record, NULL)) == SONDE_NEXT_RECORD) {
        for (size_t i = 0; record->sample && i < record->sample->frame_count; i++)
            printf("%s%s", record->sample->frames[i]->function,
                   i + 1 < record->sample->frame_count ? ";" : "\n");
    }
    return outcome;
}

static void wake(int number)
{
}

/* It polls only after the work, without a time limit, so nothing but the signal ends that. */
static void sample(pthread_t first, uint64_t flags)
{
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = wake, .sa_flags = SA_RESTART}, NULL);
    print_signals();
    SondeSampleOptions options = {sizeof options, flags, "cpu-clock:u", 500};
    SondeStream *stream = sonde_stream_sample(&options, NULL);
    run_all(first);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 50000}, {0, 50000}}, NULL);
    printf("outcome %d\n", print_samples(stream));
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    print_signals();
    sonde_stream_stop(stream);
    printf("outcome %d\n", print_samples(stream));
    sonde_stream_free(stream);
}

int main(int argc, char **argv)
{
    bool counts = strcmp(argv[1], "count") == 0;
    if (counts || strcmp(argv[1], "sample") == 0) {
        pthread_t first;
        pthread_barrier_init(&start, NULL, 2);
        pthread_create(&first, NULL, early, NULL);
        (counts ? count : sample)(first, strcmp(argv[2], "thread") == 0 ? SONDE_THIS_THREAD : 0);
    } else if (strcmp(argv[1], "options") == 0) {
        try_options(argv[2]);
    } else {
        read_profile(argv[1], argv[2], argv + 3);
    }
    return 0;
}
