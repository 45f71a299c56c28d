#include "cli/browse.h"

#include "profile/loader.h"

typedef struct {
    Feed feed;
    Analysis *analysis;
} Recorded;

/* The profile stays the same, so the only thing to renew is its naming. */
static void add_lines(Feed *feed, bool with_lines)
{
    Analysis *analysis = ((Recorded *)feed)->analysis;
    Naming naming = frame_table_naming(analysis->profile->frames);
    naming.lines = with_lines;
    analysis->measures = (Measures){0};
    catalog_free(analysis->catalog);
    frame_table_set_naming(analysis->profile->frames, naming);
    profile_name_frames(analysis->profile);
    feed->catalog = analysis->catalog = catalog_new(analysis->profile);
}

bool browse(Analysis *analysis, InputSettings *input, Opening opening, GError **error)
{
    Recorded recorded = {
        {analysis->catalog, &analysis->health, analysis->diagnostics, add_lines},
        analysis,
    };
    progress_line_silence(&input->progress);
    opening.colour = terminal_has_colour();
    return interface_run(&recorded.feed, &opening, error);
}
