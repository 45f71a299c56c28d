/* The one list of functions that the collector stands in for.
 *
 * For each row, the topic's file defines a static `wrap_ID`, which reaches the next definition as
 * REAL(ID), and it ends with WRAPPERS_EXPORT(its list).
 *
 * PLAIN(name) takes calls to every version of a symbol, and forwards them to the default one. Where
 * libc's versions differ in what they do, each has a row VERSIONED(ID, name, "@" or "@@" for the
 * default, version), and is forwarded to that same version. versions.map must name it. */
#pragma once

#include "collector/collector.h"

/* The versions of libc that brought the present pthread_create and condition variables, where it
 * has older ones too. */
#if defined(__x86_64__)
#define LIBC_FIRST "GLIBC_2.2.5"
#define LIBC_CONDITIONS "GLIBC_2.3.2"
#elif defined(__i386__)
#define LIBC_FIRST "GLIBC_2.0"
#define LIBC_THREADS "GLIBC_2.1"
#define LIBC_CONDITIONS "GLIBC_2.3.2"
#elif defined(__s390x__)
#define LIBC_FIRST "GLIBC_2.2"
#define LIBC_CONDITIONS "GLIBC_2.3.2"
#endif

/* clang-format off */
#define HEAP_WRAPPERS(PLAIN, VERSIONED) \
    PLAIN(malloc) \
    PLAIN(free) \
    PLAIN(calloc) \
    PLAIN(realloc) \
    PLAIN(posix_memalign) \
    PLAIN(aligned_alloc) \
    PLAIN(memalign) \
    PLAIN(valloc) \
    PLAIN(pvalloc)

/* These rows are NAMED(ID, symbol), where the symbol is mangled. */
#if __SIZEOF_SIZE_T__ == 8
#define MANGLED_SIZE "m"
#else
#define MANGLED_SIZE "j"
#endif
#define MANGLED_ALIGNMENT "St11align_val_t"
#define MANGLED_NOTHROW "RKSt9nothrow_t"
#define OPERATOR_WRAPPERS(NAMED, form, new, delete) \
    NAMED(new_##form, new MANGLED_SIZE) \
    NAMED(new_##form##_nothrow, new MANGLED_SIZE MANGLED_NOTHROW) \
    NAMED(new_##form##_aligned, new MANGLED_SIZE MANGLED_ALIGNMENT) \
    NAMED(new_##form##_aligned_nothrow, new MANGLED_SIZE MANGLED_ALIGNMENT MANGLED_NOTHROW) \
    NAMED(delete_##form, delete) \
    NAMED(delete_##form##_sized, delete MANGLED_SIZE) \
    NAMED(delete_##form##_nothrow, delete MANGLED_NOTHROW) \
    NAMED(delete_##form##_aligned, delete MANGLED_ALIGNMENT) \
    NAMED(delete_##form##_sized_aligned, delete MANGLED_SIZE MANGLED_ALIGNMENT) \
    NAMED(delete_##form##_aligned_nothrow, delete MANGLED_ALIGNMENT MANGLED_NOTHROW)
#define CXX_WRAPPERS(NAMED) \
    OPERATOR_WRAPPERS(NAMED, one, "_Znw", "_ZdlPv") \
    OPERATOR_WRAPPERS(NAMED, array, "_Zna", "_ZdaPv")

/* Calls to the first posix_spawn, which runs a script that has no "#!", pass by. */
#ifdef LIBC_FIRST
#define SPAWN_WRAPPERS(PLAIN, VERSIONED) \
    VERSIONED(posix_spawn, posix_spawn, "@@", "GLIBC_2.15") \
    VERSIONED(posix_spawnp, posix_spawnp, "@@", "GLIBC_2.15")
#else
#define SPAWN_WRAPPERS(PLAIN, VERSIONED) \
    PLAIN(posix_spawn) PLAIN(posix_spawnp)
#endif

#define EXEC_WRAPPERS(PLAIN, VERSIONED) \
    PLAIN(execl) PLAIN(execle) PLAIN(execlp) \
    PLAIN(execv) PLAIN(execve) PLAIN(execvp) PLAIN(execvpe) PLAIN(fexecve) \
    SPAWN_WRAPPERS(PLAIN, VERSIONED)

#define EXIT_WRAPPERS(PLAIN, VERSIONED) \
    PLAIN(exit)

#define MAP_WRAPPERS(PLAIN, VERSIONED) \
    PLAIN(mmap) \
    PLAIN(mmap64) \
    PLAIN(mremap) \
    PLAIN(munmap)

#ifdef LIBC_THREADS
#define CREATE_WRAPPERS(PLAIN, VERSIONED) \
    VERSIONED(pthread_create, pthread_create, "@@", "GLIBC_2.34") \
    VERSIONED(pthread_create_second, pthread_create, "@", LIBC_THREADS) \
    VERSIONED(pthread_create_first, pthread_create, "@", LIBC_FIRST)
#else
#define CREATE_WRAPPERS(PLAIN, VERSIONED) \
    PLAIN(pthread_create)
#endif

#define LAUNCH_WRAPPERS(PLAIN, VERSIONED) \
    CREATE_WRAPPERS(PLAIN, VERSIONED) \
    PLAIN(thrd_create)

#define JUMP_WRAPPERS(PLAIN, VERSIONED) \
    PLAIN(longjmp) PLAIN(_longjmp) PLAIN(siglongjmp) PLAIN(__longjmp_chk)

#define CORE_WRAPPERS(PLAIN, VERSIONED) \
    PLAIN(dlclose)

#ifdef LIBC_CONDITIONS
#define CONDITION_WRAPPERS(PLAIN, VERSIONED, name) \
    VERSIONED(name, name, "@@", LIBC_CONDITIONS) \
    VERSIONED(name##_first, name, "@", LIBC_FIRST)
#else
#define CONDITION_WRAPPERS(PLAIN, VERSIONED, name) \
    PLAIN(name)
#endif

/* The first semaphores and streams of i386 have another layout, and their calls pass by. */
#ifdef LIBC_THREADS
#define SEMAPHORE_WRAPPERS(PLAIN, VERSIONED) \
    VERSIONED(sem_wait, sem_wait, "@@", "GLIBC_2.34") \
    VERSIONED(sem_wait_second, sem_wait, "@", LIBC_THREADS)
#define STREAM_WRAPPERS(PLAIN, VERSIONED) \
    VERSIONED(fopen, fopen, "@@", LIBC_THREADS) \
    VERSIONED(fclose, fclose, "@@", LIBC_THREADS)
#else
#define SEMAPHORE_WRAPPERS(PLAIN, VERSIONED) \
    PLAIN(sem_wait)
#define STREAM_WRAPPERS(PLAIN, VERSIONED) \
    PLAIN(fopen) \
    PLAIN(fclose)
#endif

#define LOCK_WRAPPERS(PLAIN, VERSIONED) \
    PLAIN(pthread_mutex_lock) PLAIN(pthread_mutex_timedlock) PLAIN(pthread_mutex_clocklock) \
    PLAIN(pthread_mutex_unlock) \
    PLAIN(pthread_rwlock_rdlock) PLAIN(pthread_rwlock_timedrdlock) \
    PLAIN(pthread_rwlock_wrlock) PLAIN(pthread_rwlock_timedwrlock) \
    PLAIN(pthread_rwlock_clockrdlock) PLAIN(pthread_rwlock_clockwrlock) \
    PLAIN(pthread_cond_clockwait) PLAIN(pthread_barrier_wait) PLAIN(sem_timedwait) PLAIN(sem_clockwait) \
    PLAIN(pthread_join) PLAIN(pthread_timedjoin_np) PLAIN(pthread_clockjoin_np) \
    CONDITION_WRAPPERS(PLAIN, VERSIONED, pthread_cond_wait) \
    CONDITION_WRAPPERS(PLAIN, VERSIONED, pthread_cond_timedwait) \
    SEMAPHORE_WRAPPERS(PLAIN, VERSIONED)

#define IO_WRAPPERS(PLAIN, VERSIONED) \
    PLAIN(open) PLAIN(open64) PLAIN(__open_2) PLAIN(__open64_2) PLAIN(creat) PLAIN(creat64) \
    PLAIN(openat) PLAIN(openat64) PLAIN(__openat_2) PLAIN(__openat64_2) \
    PLAIN(fopen64) PLAIN(freopen) PLAIN(freopen64) PLAIN(close) \
    PLAIN(read) PLAIN(__read_chk) PLAIN(pread) PLAIN(pread64) PLAIN(__pread_chk) \
    PLAIN(__pread64_chk) PLAIN(readv) PLAIN(preadv) PLAIN(preadv64) PLAIN(preadv2) \
    PLAIN(preadv64v2) PLAIN(write) PLAIN(pwrite) PLAIN(pwrite64) PLAIN(writev) \
    PLAIN(pwritev) PLAIN(pwritev64) PLAIN(pwritev2) PLAIN(pwritev64v2) \
    PLAIN(sendfile) PLAIN(sendfile64) PLAIN(copy_file_range) PLAIN(splice) \
    PLAIN(recv) PLAIN(__recv_chk) PLAIN(recvfrom) PLAIN(__recvfrom_chk) PLAIN(recvmsg) \
    PLAIN(recvmmsg) PLAIN(send) PLAIN(sendto) PLAIN(sendmsg) PLAIN(sendmmsg) \
    PLAIN(connect) PLAIN(accept) PLAIN(accept4) \
    PLAIN(fsync) PLAIN(fdatasync) PLAIN(sync) PLAIN(syncfs) PLAIN(sync_file_range) \
    STREAM_WRAPPERS(PLAIN, VERSIONED)

#define TIMER_WRAPPERS(PLAIN, VERSIONED) \
    PLAIN(_exit) \
    PLAIN(_Exit)

#define SIGNAL_WRAPPERS(PLAIN, VERSIONED) \
    PLAIN(sigaction) \
    PLAIN(sigaltstack) \
    PLAIN(pthread_cancel)

/* The allocator comes first, since a look-up that fails allocates. */
#define ALL_WRAPPERS(PLAIN, VERSIONED) \
    HEAP_WRAPPERS(PLAIN, VERSIONED) \
    MAP_WRAPPERS(PLAIN, VERSIONED) \
    LOCK_WRAPPERS(PLAIN, VERSIONED) \
    IO_WRAPPERS(PLAIN, VERSIONED) \
    TIMER_WRAPPERS(PLAIN, VERSIONED) \
    SIGNAL_WRAPPERS(PLAIN, VERSIONED) \
    EXIT_WRAPPERS(PLAIN, VERSIONED) \
    LAUNCH_WRAPPERS(PLAIN, VERSIONED) \
    JUMP_WRAPPERS(PLAIN, VERSIONED) \
    CORE_WRAPPERS(PLAIN, VERSIONED) \
    EXEC_WRAPPERS(PLAIN, VERSIONED)
/* clang-format on */

#define WRAPPER_NUMBER(id, ...) WRAPPED_##id,
typedef enum {
    ALL_WRAPPERS(WRAPPER_NUMBER, WRAPPER_NUMBER) CXX_WRAPPERS(WRAPPER_NUMBER) WRAPPED_COUNT
} Wrapped;

#pragma GCC visibility push(hidden)

extern void *_Atomic real_functions[WRAPPED_COUNT];

/* Looks them all up, unless that has been done or this thread is doing it. */
void wrappers_resolve(void);

const char *wrappers_name(Wrapped wrapped);

#pragma GCC visibility pop

/* NULL if nothing else defines it, or in a call that the look-up itself makes. */
static inline void *wrappers_real(Wrapped wrapped)
{
    void *real = atomic_load_explicit(&real_functions[wrapped], memory_order_relaxed);
    if (LIKELY(real))
        return real;
    wrappers_resolve();
    return real_functions[wrapped];
}

#define REAL(id) ((__typeof__(&wrap_##id))wrappers_real(WRAPPED_##id))

#define WRAPPER_ALIAS(id, symbol)                                                                  \
    extern __typeof__(wrap_##id) export_##id __asm__(symbol)                                       \
        __attribute__((alias("wrap_" #id), visibility("default")));
#define WRAPPER_EXPORT_PLAIN(name) WRAPPER_ALIAS(name, #name)
#define WRAPPER_EXPORT_VERSIONED(id, name, at, version)                                            \
    WRAPPER_ALIAS(id, "versioned_" #id)                                                            \
    __asm__(".symver versioned_" #id ", " #name at version);
#define WRAPPERS_EXPORT(list) list(WRAPPER_EXPORT_PLAIN, WRAPPER_EXPORT_VERSIONED)
