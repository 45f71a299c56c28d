#include "record/follow.h"

typedef struct {
    bool is_root;
    bool matches;
    bool awaits_program; /* Its next map is its program, whose name is not cut to 15 bytes. */
} Followed;

TABLE_DEFINE(FollowedTable, followed_table, int32_t, Followed, hash_u64, TABLE_SAME)

struct Follow {
    GRegex *pattern;
    FollowedTable processes;
};

static Followed *find(Follow *follow, int32_t pid)
{
    return &followed_table_insert(&follow->processes, pid, NULL)->value;
}

Follow *follow_new(GRegex *pattern, const GArray *roots)
{
    Follow *follow = g_new(Follow, 1);
    *follow = (Follow){.pattern = g_regex_ref(pattern)};
    for (guint i = 0; i < roots->len; i++)
        find(follow, g_array_index(roots, int32_t, i))->is_root = true;
    return follow;
}

void follow_free(Follow *follow)
{
    g_regex_unref(follow->pattern);
    followed_table_clear(&follow->processes);
    g_free(follow);
}

bool follow_keeps(Follow *follow, const Record *record)
{
    Followed process = *find(follow, record->pid);
    bool is_leader = record->pid == record->tid;
    if (record->type == PERF_RECORD_SAMPLE)
        return process.is_root || process.matches || record->event->is_helper;

    if (record->type == PERF_RECORD_FORK && is_leader) {
        process = (Followed){.matches = find(follow, record->task.parent_pid)->matches};
    } else if (record->type == PERF_RECORD_COMM && is_leader &&
               (!record->time || (record->misc & PERF_RECORD_MISC_COMM_EXEC))) {
        process.matches = g_regex_match(follow->pattern, record->comm, 0, NULL);
        process.awaits_program = true;
    } else if (record->type == PERF_RECORD_MMAP2 && record->map.executable &&
               process.awaits_program) {
        g_autofree char *program = g_path_get_basename(record->map.path);
        process.matches |= g_regex_match(follow->pattern, program, 0, NULL);
        process.awaits_program = false;
    }
    *find(follow, record->pid) = process;
    return true;
}
