/* The reads and writes of stdio. libc makes them by internal calls that no wrapper sees, but always
 * through the table of methods that each FILE has. Standing in there covers getc, printf, their
 * wide, unlocked and fortified forms and the flush at exit, and adds nothing to a call that the
 * buffer satisfies. */
#include "collector/io.h"

#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/mman.h>

typedef ssize_t Transfer(FILE *stream, void *bytes, ssize_t size);

/* Neighbours in each table that is for streams on a descriptor. */
typedef struct {
    Transfer *read;
    Transfer *write;
} Methods;

static Methods real;

static ssize_t transfer(IoOperation operation, Transfer *method, FILE *stream, void *bytes,
                        ssize_t size)
{
    IoMessage call = io_begin(operation, stream->_fileno);
    ssize_t result = method(stream, bytes, size);
    io_end(&call, result);
    return result;
}

static ssize_t read_stream(FILE *stream, void *bytes, ssize_t size)
{
    return transfer(IO_READ, real.read, stream, bytes, size);
}

static ssize_t write_stream(FILE *stream, void *bytes, ssize_t size)
{
    return transfer(IO_WRITE, real.write, stream, bytes, size);
}

/* The loader has made the pages read-only that end within [start, end). */
static bool replace_methods(uintptr_t start, uintptr_t end)
{
    uintptr_t page_mask = -getauxval(AT_PAGESZ);
    void *pages = (void *)(start & page_mask);
    size_t size = (end & page_mask) - (start & page_mask);
    if (mprotect(pages, size, PROT_READ | PROT_WRITE) != 0)
        return false;
    bool has_found = false;
    for (uintptr_t at = start & -sizeof(void *); at + sizeof real <= end; at += sizeof(void *)) {
        Methods *methods = (Methods *)at;
        if (methods->read == real.read && methods->write == real.write) {
            *methods = (Methods){read_stream, write_stream};
            has_found = true;
        }
    }
    mprotect(pages, size, PROT_READ);
    return has_found;
}

static int visit_object(struct dl_phdr_info *object, size_t size, void *libc)
{
    if (object->dlpi_addr != ((const struct link_map *)libc)->l_addr)
        return 0;
    for (int i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        uintptr_t start = object->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_GNU_RELRO)
            return replace_methods(start, start + segment->p_memsz);
    }
    return 0;
}

bool io_follow_stdio(void)
{
    real = (Methods){dlsym(RTLD_NEXT, "_IO_file_read"), dlsym(RTLD_NEXT, "_IO_file_write")};
    struct dl_find_object libc;
    return real.read && real.write && _dl_find_object(real.read, &libc) == 0 &&
           dl_iterate_phdr(visit_object, libc.dlfo_link_map);
}
