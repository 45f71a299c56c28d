#include "object/holds.h"

#include "object/file_identity.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <unistd.h>

enum {
    MOST_HOLDS = 1024,
    MOST_COPIED_BYTES = 256 << 20,
    LARGEST_COPY = 64 << 20,
    /* Only a copy survives being overwritten in place, and up to this size it costs little. */
    LARGEST_CHEAP_COPY = 256 << 10,
};

/* sonde itself keeps these mounts busy, so a descriptor on them changes nothing for anyone. */
static const char *const busy_places[] = {"/", ".", "/usr/lib", "/proc/self/exe"};

typedef struct {
    char *name;
    int descriptor;
    size_t copied_bytes; /* 0 if the descriptor is the file's own. */
    uint32_t stamp;
    int32_t pid; /* The last process that mapped it. */
} Hold;

struct Holds {
    GMutex lock; /* Over changes to `by_name`, and the other thread's look-ups. */
    GHashTable *by_name;
    GQueue by_age;
    size_t copied_bytes;
    size_t capacity;
    uint64_t busy_mounts[G_N_ELEMENTS(busy_places)];
};

/* 0 if the kernel does not say. */
static uint64_t mount_of(int folder, const char *path)
{
    struct statx status;
    bool known = statx(folder, path, AT_EMPTY_PATH, STATX_MNT_ID, &status) == 0 &&
                 (status.stx_mask & STATX_MNT_ID);
    return known ? status.stx_mnt_id : 0;
}

static void hold_clear(void *data)
{
    Hold *hold = data;
    close(hold->descriptor);
    g_free(hold->name);
}

static void hold_release(void *hold)
{
    g_atomic_rc_box_release_full(hold, hold_clear);
}

Holds *holds_new(void)
{
    Holds *holds = g_new0(Holds, 1);
    g_mutex_init(&holds->lock);
    holds->by_name = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, hold_release);
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    holds->capacity = CLAMP(limit.rlim_cur / 4, 1, MOST_HOLDS);
    for (size_t i = 0; i < G_N_ELEMENTS(busy_places); i++)
        holds->busy_mounts[i] = mount_of(AT_FDCWD, busy_places[i]);
    elf_version(EV_CURRENT);
    return holds;
}

void holds_free(Holds *holds)
{
    g_queue_clear(&holds->by_age);
    g_hash_table_unref(holds->by_name);
    g_mutex_clear(&holds->lock);
    g_free(holds);
}

static char *name_of(const ObjectKey *key)
{
    const FileId *file = &key->file;
    if (key->build_id.size)
        return g_strdup_printf("%s %s", build_id_text(&key->build_id).text, key->path);
    return g_strdup_printf("%x:%x:%" PRIx64 ":%" PRIx64, file->major, file->minor, file->inode,
                           file->generation);
}

static char *descriptor_path(int descriptor)
{
    return g_strdup_printf("/proc/self/fd/%d", descriptor);
}

static bool has_build_id(int descriptor, const BuildId *wanted)
{
    Elf *elf = elf_begin(descriptor, ELF_C_READ, NULL);
    const void *bytes = NULL;
    ssize_t size = elf ? dwelf_elf_gnu_build_id(elf, &bytes) : 0;
    BuildId id = build_id_make(bytes, size > 0 ? (size_t)size : 0);
    elf_end(elf);
    return id.size && build_id_equal(&id, wanted);
}

static bool is_the_file(int descriptor, const struct stat *status, const ObjectKey *key,
                        const HoldOrigin *origin)
{
    if (key->build_id.size)
        return has_build_id(descriptor, &key->build_id);
    /* A modification time can be set back and a change time cannot, but deletion moves it too. */
    int64_t written_ns = file_time_ns(status->st_nlink ? status->st_ctim : status->st_mtim);
    g_autofree char *path = descriptor_path(descriptor);
    return (!origin->wall_ns || written_ns <= origin->wall_ns) &&
           file_identity_matches(&key->file, path, status);
}

static int open_mapped_file(const ObjectKey *key, const HoldOrigin *origin, struct stat *status)
{
    g_autofree char *mapping = g_strdup_printf("/proc/%d/map_files/%" PRIx64 "-%" PRIx64,
                                               origin->pid, origin->start, origin->end);
    g_autofree char *rooted = g_strdup_printf("/proc/%d/root%s", origin->pid, key->path);
    g_autofree char *program = g_strdup_printf("/proc/%d/exe", origin->pid);
    const char *const paths[] = {mapping, rooted, key->path, program};
    for (size_t i = 0; i < G_N_ELEMENTS(paths); i++) {
        int descriptor = elf_file_open_regular(paths[i], status);
        if (descriptor < 0)
            continue;
        if (is_the_file(descriptor, status, key, origin))
            return descriptor;
        close(descriptor);
    }
    return -1;
}

static bool is_on_busy_mount(const Holds *holds, int descriptor)
{
    uint64_t mount = mount_of(descriptor, "");
    for (size_t i = 0; mount && i < G_N_ELEMENTS(holds->busy_mounts); i++) {
        if (mount == holds->busy_mounts[i])
            return true;
    }
    return false;
}

/* A copy counts as a file under RLIMIT_FSIZE, and going over that raises a signal. */
static bool may_copy(off_t size, off_t most)
{
    struct rlimit limit;
    return size <= most && getrlimit(RLIMIT_FSIZE, &limit) == 0 && (rlim_t)size <= limit.rlim_cur;
}

static int copy_to_memory(int descriptor, const struct stat *status)
{
    int copy = memfd_create("sonde-hold", MFD_CLOEXEC);
    if (copy < 0)
        return -1;
    off_t done = 0;
    while (done < status->st_size &&
           sendfile(copy, descriptor, &done, (size_t)(status->st_size - done)) > 0)
        continue;
    struct stat after;
    if (done == status->st_size && fstat(descriptor, &after) == 0 &&
        file_identity_stamp(&after) == file_identity_stamp(status))
        return copy;
    close(copy);
    return -1;
}

/* The oldest goes, but one whose process still runs is passed over while there are others. */
static void make_room(Holds *holds, size_t bytes)
{
    guint chances = holds->by_age.length;
    while (holds->by_age.length >= holds->capacity ||
           holds->copied_bytes + bytes > MOST_COPIED_BYTES) {
        Hold *hold = g_queue_pop_head(&holds->by_age);
        bool helps = hold->copied_bytes || holds->by_age.length + 1 >= holds->capacity;
        if (!helps || (chances && (kill(hold->pid, 0) == 0 || errno == EPERM))) {
            chances -= helps;
            g_queue_push_tail(&holds->by_age, hold);
            continue;
        }
        holds->copied_bytes -= hold->copied_bytes;
        g_mutex_lock(&holds->lock);
        g_hash_table_remove(holds->by_name, hold->name);
        g_mutex_unlock(&holds->lock);
    }
}

static void add_hold(Holds *holds, const ObjectKey *key, int32_t pid, int descriptor,
                     const struct stat *status)
{
    /* A JIT's shared memory is mapped from a file too. */
    char magic[SELFMAG];
    if (pread(descriptor, magic, SELFMAG, 0) != SELFMAG || memcmp(magic, ELFMAG, SELFMAG) != 0)
        return;
    bool may_stay_open = is_on_busy_mount(holds, descriptor);
    bool copies = may_copy(status->st_size, may_stay_open ? LARGEST_CHEAP_COPY : LARGEST_COPY);
    int held = copies          ? copy_to_memory(descriptor, status)
               : may_stay_open ? fcntl(descriptor, F_DUPFD_CLOEXEC, 0)
                               : -1;
    if (held < 0)
        return;
    Hold *hold = g_atomic_rc_box_new(Hold);
    *hold = (Hold){name_of(key), held, copies ? (size_t)status->st_size : 0,
                   file_identity_stamp(status), pid};
    make_room(holds, hold->copied_bytes);
    holds->copied_bytes += hold->copied_bytes;
    g_queue_push_tail(&holds->by_age, hold);
    g_mutex_lock(&holds->lock);
    g_hash_table_insert(holds->by_name, hold->name, hold);
    g_mutex_unlock(&holds->lock);
}

static bool renew(Holds *holds, const ObjectKey *key, int32_t pid)
{
    g_autofree char *name = name_of(key);
    Hold *hold = g_hash_table_lookup(holds->by_name, name);
    if (hold)
        hold->pid = pid;
    return hold != NULL;
}

void holds_take(Holds *holds, ObjectKey *key, const HoldOrigin *origin)
{
    if (key->build_id.size && renew(holds, key, origin->pid))
        return;
    struct stat status;
    int descriptor = open_mapped_file(key, origin, &status);
    if (!key->build_id.size)
        file_identity_set_stamp(&key->file,
                                descriptor < 0 ? FILE_STAMP_LOST : file_identity_stamp(&status));
    if (descriptor < 0)
        return;
    if (!renew(holds, key, origin->pid))
        add_hold(holds, key, origin->pid, descriptor, &status);
    close(descriptor);
}

static bool is_intact(const Hold *hold)
{
    struct stat status;
    return hold->copied_bytes ||
           (fstat(hold->descriptor, &status) == 0 && file_identity_stamp(&status) == hold->stamp);
}

static Hold *acquire(Holds *holds, const ObjectKey *key)
{
    g_autofree char *name = name_of(key);
    g_mutex_lock(&holds->lock);
    Hold *hold = g_hash_table_lookup(holds->by_name, name);
    if (hold)
        g_atomic_rc_box_acquire(hold);
    g_mutex_unlock(&holds->lock);
    return hold;
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Hold, hold_release)

ElfFile *holds_open(Holds *holds, const ObjectKey *key)
{
    g_autoptr(Hold) hold = acquire(holds, key);
    if (!hold)
        return NULL;
    g_autofree char *path = descriptor_path(hold->descriptor);
    g_autoptr(ElfFile) file = elf_file_open(path, ELF_ACCESS_COPY);
    return file && is_intact(hold) ? g_steal_pointer(&file) : NULL;
}
