#include "stream/sysprof/files.h"

#include "core/nanoseconds.h"
#include "object/file_identity.h"

enum {
    FILE_CLOCK_TICK_NS = 10000000,
};

typedef struct {
    uint64_t inode; /* 0 if there is no such file. */
    int64_t written_ns;
    int64_t changed_ns;
} LocalFile;

TABLE_DEFINE(LocalFiles, local_files, const char *, LocalFile, hash_string, TABLE_SAME_STRING)
TABLE_DEFINE(SoleInodes, sole_inodes, const char *, uint64_t, hash_string, TABLE_SAME_STRING)
TABLE_DEFINE(PidSet, pid_set, int32_t, bool, hash_u64, TABLE_SAME)

typedef enum {
    MADE_SOMEWHERE,
    MADE_HERE,
    MADE_ELSEWHERE,
} Origin;

struct CaptureFiles {
    const Capture *capture;
    const Header *header;
    LocalFiles local;
    SoleInodes sole_inodes; /* By path, outside containers; 0 where there were several. */
    PidSet contained;
    Origin origin;
    bool has_warned;
};

static LocalFile local_file(CaptureFiles *files, const char *path)
{
    bool added;
    LocalFile *file = &local_files_insert(&files->local, path, &added)->value;
    struct stat status;
    if (added && path[0] == '/' && stat(path, &status) == 0 && S_ISREG(status.st_mode))
        *file =
            (LocalFile){status.st_ino, file_time_ns(status.st_mtim), file_time_ns(status.st_ctim)};
    return *file;
}

/* Old captures name no host, but most of the inodes that they do have agree on the right one. */
static Origin survey_inodes(CaptureFiles *files)
{
    uint64_t agreeing = 0;
    uint64_t all = 0;
    for (guint i = 0; i < files->capture->frames->len; i++) {
        const CaptureFrame *frame = capture_frame(files->capture->frames, i);
        MapRecord map;
        if (frame->type != CAPTURE_MAP || !capture_map(files->capture, frame, &map) ||
            !map.file.inode || pid_set_find(&files->contained, frame->pid))
            continue;
        bool added;
        uint64_t *sole = &sole_inodes_insert(&files->sole_inodes, map.path, &added)->value;
        *sole = added || *sole == map.file.inode ? map.file.inode : 0;
        uint64_t inode = local_file(files, map.path).inode;
        agreeing += inode == map.file.inode;
        all += inode != 0;
    }
    const char *host = files->header->hostname;
    if (host && !g_str_equal(host, g_get_host_name()))
        return MADE_ELSEWHERE;
    if (!all)
        return MADE_SOMEWHERE;
    return 2 * agreeing >= all ? MADE_HERE : MADE_ELSEWHERE;
}

CaptureFiles *capture_files_new(const Capture *capture, const Header *header)
{
    CaptureFiles *files = g_new(CaptureFiles, 1);
    *files = (CaptureFiles){.capture = capture, .header = header};
    for (guint i = 0; i < capture->facts->len; i++) {
        int32_t pid = capture_contained_pid(capture, capture_frame(capture->facts, i));
        if (pid)
            pid_set_insert(&files->contained, pid, NULL);
    }
    files->origin = survey_inodes(files);
    return files;
}

void capture_files_free(CaptureFiles *files)
{
    local_files_clear(&files->local);
    sole_inodes_clear(&files->sole_inodes);
    pid_set_clear(&files->contained);
    g_free(files);
}

/* The latest that it can have been, on the wall clock. */
static int64_t mapping_time(const CaptureFiles *files, const CaptureFrame *frame)
{
    const ClockReference *began = &files->capture->began;
    int64_t saved_ns = (int64_t)((uint64_t)files->header->modified_ns + FILE_CLOCK_TICK_NS);
    if (!began->wall_ns)
        return saved_ns;
    uint64_t elapsed = MAX(frame->time, began->reading_ns) - began->reading_ns;
    return MIN((int64_t)(began->wall_ns + NS_PER_SECOND + elapsed), saved_ns);
}

static bool is_foreign(const CaptureFiles *files, const CaptureFrame *frame)
{
    return files->origin == MADE_ELSEWHERE || pid_set_find(&files->contained, frame->pid);
}

static bool may_be_same(CaptureFiles *files, const CaptureFrame *frame, const MapRecord *map)
{
    LocalFile local = local_file(files, map->path);
    int64_t mapped_ns = mapping_time(files, frame);
    /* A new link moves the change time too, so it decides only where nothing else can. */
    if (map->file.inode)
        return local.inode == map->file.inode &&
               MIN(local.written_ns, local.changed_ns) <= mapped_ns;
    return local.inode && local.changed_ns <= mapped_ns && !is_foreign(files, frame);
}

bool capture_files_judge(CaptureFiles *files, const CaptureFrame *frame, MapRecord *map)
{
    if (map->build_id.size || map->path[0] != '/')
        return false;
    /* Only some of a file's maps have its inode, and it must be one object in all. */
    const uint64_t *sole = sole_inodes_find(&files->sole_inodes, map->path);
    if (!may_be_same(files, frame, map)) {
        file_identity_set_stamp(&map->file, FILE_STAMP_LOST);
        if (!map->file.inode && sole && !pid_set_find(&files->contained, frame->pid))
            map->file.inode = *sole;
        map->file.major = is_foreign(files, frame) ? FILE_DEVICE_FOREIGN : 0;
        return false;
    }
    bool is_known = map->file.inode || files->origin == MADE_HERE;
    if (!is_known && !files->has_warned) {
        files->has_warned = true;
        diagnostics_add(files->capture->diagnostics,
                        "%s has neither build ids nor inodes, so its files are known only by path "
                        "and age; if it is from another machine, give that machine's with --symfs",
                        files->capture->name);
    }
    map->file.inode = local_file(files, map->path).inode;
    return is_known;
}
