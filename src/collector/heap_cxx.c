/* C++'s operators new and delete. Those of the C++ library call malloc and free, and are simply
 * passed on. Those of an allocator such as jemalloc do not, so its malloc and free are called in
 * their place. A program that starts without any is left to find those of its plugins.
 *
 * Nothing is held across a call that may throw. */
#include "collector/heap.h"
#include "collector/wrappers.h"

#include <dlfcn.h>
#include <link.h>
#include <stdlib.h>
#include <sys/mman.h>

typedef enum {
    ROUTE_UNDECIDED,
    ROUTE_ONWARD,
    ROUTE_BY_MALLOC,
} Route;

/* It is decided once, so that a block goes back the way it came. */
static bool goes_by_malloc(const void *real)
{
    static _Atomic Route route;
    if (UNLIKELY(route == ROUTE_UNDECIDED)) {
        collector_load();
        bool is_hidden = heap_is_in_allocator(wrappers_real(WRAPPED_new_one));
        Route undecided = ROUTE_UNDECIDED;
        atomic_compare_exchange_strong(&route, &undecided,
                                       is_hidden ? ROUTE_BY_MALLOC : ROUTE_ONWARD);
    }
    return route == ROUTE_BY_MALLOC || !real;
}

static void *allocate(size_t size, size_t alignment)
{
    void *block = NULL;
    if (alignment <= sizeof(void *))
        return malloc(size + !size);
    return posix_memalign(&block, alignment, size + !size) == 0 ? block : NULL;
}

static void *find_in(const char *file, const char *symbol)
{
    void *library = file ? dlopen(file, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    void *found = library ? dlsym(library, symbol) : NULL;
    return collector_owns_code((uintptr_t)found) ? NULL : found;
}

/* Only the real one can call the program's handler and throw. */
static void *find_out_of_reach(const char *symbol, const void *caller)
{
    Dl_info place = {0};
    dladdr(caller, &place);
    const char *files[] = {place.dli_fname, "libstdc++.so.6", "libc++.so.1"};
    for (size_t i = 0; i < sizeof files / sizeof *files; i++) {
        void *found = find_in(files[i], symbol);
        if (found)
            return found;
    }
    abort();
}

#define UNWRAP(...) __VA_ARGS__

#define DEFINE_NEW(id, alignment, parameters, arguments)                                           \
    static void *wrap_##id parameters                                                              \
    {                                                                                              \
        __auto_type real = REAL(id);                                                               \
        void *block = goes_by_malloc(real) ? allocate(size, alignment) : NULL;                     \
        if (block)                                                                                 \
            return block;                                                                          \
        if (!real)                                                                                 \
            real = find_out_of_reach(wrappers_name(WRAPPED_##id), __builtin_return_address(0));    \
        return real(UNWRAP arguments);                                                             \
    }

#define DEFINE_DELETE(id, parameters, arguments)                                                   \
    static void wrap_##id parameters                                                               \
    {                                                                                              \
        __auto_type real = REAL(id);                                                               \
        if (goes_by_malloc(real))                                                                  \
            free(block);                                                                           \
        else                                                                                       \
            real(UNWRAP arguments);                                                                \
    }

/* `tag` is a reference to std::nothrow. */
#define DEFINE_OPERATORS(form)                                                                     \
    DEFINE_NEW(new_##form, 0, (size_t size), (size))                                               \
    DEFINE_NEW(new_##form##_nothrow, 0, (size_t size, void *tag), (size, tag))                     \
    DEFINE_NEW(new_##form##_aligned, to, (size_t size, size_t to), (size, to))                     \
    DEFINE_NEW(new_##form##_aligned_nothrow, to, (size_t size, size_t to, void *tag),              \
               (size, to, tag))                                                                    \
    DEFINE_DELETE(delete_##form, (void *block), (block))                                           \
    DEFINE_DELETE(delete_##form##_sized, (void *block, size_t size), (block, size))                \
    DEFINE_DELETE(delete_##form##_nothrow, (void *block, void *tag), (block, tag))                 \
    DEFINE_DELETE(delete_##form##_aligned, (void *block, size_t to), (block, to))                  \
    DEFINE_DELETE(delete_##form##_sized_aligned, (void *block, size_t size, size_t to),            \
                  (block, size, to))                                                               \
    DEFINE_DELETE(delete_##form##_aligned_nothrow, (void *block, size_t to, void *tag),            \
                  (block, to, tag))

DEFINE_OPERATORS(one)
DEFINE_OPERATORS(array)

CXX_WRAPPERS(WRAPPER_ALIAS)

#define WRAPPER_ADDRESS(id, symbol) wrap_##id,

/* These would come before a plugin's own, and cannot tell whose to call. The loader passes over a
 * local symbol. What it has bound already goes by malloc. */
__attribute__((constructor)) static void withdraw_if_unused(void)
{
    static void *const wrappers[] = { CXX_WRAPPERS(WRAPPER_ADDRESS) };
    struct dl_find_object self;
    if (REAL(new_one) || _dl_find_object(&collector, &self) != 0)
        return;
    char *start = self.dlfo_map_start;
    const ElfW(Phdr) *segment = (void *)(start + ((const ElfW(Ehdr) *)start)->e_phoff);
    while (segment->p_type != PT_LOAD)
        segment++;
    int protection = PROT_READ | (segment->p_flags & PF_X ? PROT_EXEC : 0);
    if ((segment->p_flags & PF_W) || mprotect(start, segment->p_memsz, protection | PROT_WRITE))
        return;
    for (size_t i = 0; i < sizeof wrappers / sizeof *wrappers; i++) {
        Dl_info place;
        ElfW(Sym) *symbol = NULL;
        if (dladdr1(wrappers[i], &place, (void **)&symbol, RTLD_DL_SYMENT) && symbol &&
            (char *)(symbol + 1) <= start + segment->p_memsz)
            symbol->st_info = ELF32_ST_INFO(STB_LOCAL, STT_FUNC);
    }
    mprotect(start, segment->p_memsz, protection);
}
