#include "api/boundary.h"
#include "api/source.h"
#include "profile/health.h"
#include "profile/playback.h"

typedef struct {
    Source source;
    Recording *recording;
    Arena strings;
} FileSource;

static SondeNext advance(Source *self, int timeout_ms, GError **error)
{
    Recording *recording = ((FileSource *)self)->recording;
    if (!playback_step(recording, error))
        return SONDE_NEXT_FAILED;
    if (!playback_has_ended(recording))
        return SONDE_NEXT_RECORD;
    health_assess(recording);
    return SONDE_NEXT_END;
}

static void free_source(Source *self)
{
    FileSource *file = (FileSource *)self;
    g_clear_pointer(&self->records, records_free);
    g_clear_pointer(&file->recording, recording_free);
    arena_clear(&file->strings);
    g_free(file);
}

Source *file_source_new(const char *path, const SondeReadOptions *options, GError **error)
{
    FileSource *file = g_new0(FileSource, 1);
    file->recording = boundary_open(path, options, &file->strings, error);
    if (!file->recording) {
        free_source(&file->source);
        return NULL;
    }
    file->source = (Source){
        .advance = advance,
        .free = free_source,
        .records = records_new(recording_frames(file->recording)),
        .diagnostics = recording_diagnostics(file->recording),
    };
    recording_set_observer(file->recording, records_add_other);
    playback_begin(file->recording, records_add_sample, file->source.records);
    return &file->source;
}
