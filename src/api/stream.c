#include "api/boundary.h"
#include "api/source.h"

struct SondeStream {
    Source *source;
    GPtrArray *notices;
    bool has_ended;  /* The source has, though records may be left. */
    GError *failure; /* Is told once those have been taken. */
};

static SondeStream *stream_of(Source *source, const GError *failure, SondeError **error)
{
    if (!source) {
        boundary_fail(error, failure);
        return NULL;
    }
    SondeStream *stream = g_new(SondeStream, 1);
    *stream = (SondeStream){source, g_ptr_array_new()};
    return stream;
}

SondeStream *sonde_stream_open(const char *path, const SondeReadOptions *options,
                               SondeError **error)
{
    g_autoptr(GError) failure = NULL;
    Source *source = file_source_new(path, options, &failure);
    return stream_of(source, failure, error);
}

SondeStream *sonde_stream_sample(const SondeSampleOptions *options, SondeError **error)
{
    g_autoptr(GError) failure = NULL;
    Source *source = live_source_new(options, &failure);
    return stream_of(source, failure, error);
}

static SondeNext end(SondeStream *stream, SondeError **error)
{
    if (!stream->failure)
        return SONDE_NEXT_END;
    boundary_fail(error, stream->failure);
    g_clear_error(&stream->failure);
    return SONDE_NEXT_FAILED;
}

/* In ms, rounded up. */
static int time_left(int64_t deadline_us)
{
    return (int)((MAX(deadline_us - g_get_monotonic_time(), 0) + 999) / 1000);
}

SondeNext sonde_stream_next(SondeStream *stream, int timeout_ms, const SondeRecord **record,
                            SondeError **error)
{
    Source *source = stream->source;
    int64_t deadline_us = 0;
    while (!(*record = records_take(source->records))) {
        if (stream->has_ended)
            return end(stream, error);
        if (!deadline_us)
            deadline_us = g_get_monotonic_time() + (int64_t)timeout_ms * 1000;
        SondeNext outcome =
            source->advance(source, timeout_ms < 0 ? -1 : time_left(deadline_us), &stream->failure);
        if (outcome == SONDE_NEXT_AGAIN)
            return outcome;
        stream->has_ended = outcome != SONDE_NEXT_RECORD;
    }
    return SONDE_NEXT_RECORD;
}

void sonde_stream_stop(SondeStream *stream)
{
    if (stream->source->stop)
        stream->source->stop(stream->source);
}

const char *sonde_stream_notice(SondeStream *stream, size_t index)
{
    return boundary_notice(stream->source->diagnostics, stream->notices, index);
}

void sonde_stream_free(SondeStream *stream)
{
    if (!stream)
        return;
    stream->source->free(stream->source);
    g_ptr_array_unref(stream->notices);
    g_clear_error(&stream->failure);
    g_free(stream);
}
