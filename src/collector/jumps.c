/* A signal handler that has stopped its thread in the collector may leave by longjmp, and then
 * nothing lowers the guard. It must stay up all the same: the jump may go to a coroutine that later
 * jumps back, and the stopped call would find its thread's state changed. So the loss is counted.
 */
#include "collector/heap.h"
#include "collector/wrappers.h"

#define DEFINE_JUMP(id)                                                                            \
    static void wrap_##id(void *place, int value)                                                  \
    {                                                                                              \
        heap_leave_allocator();                                                                    \
        if (UNLIKELY(collector_guard) && current_thread)                                           \
            collector_guard = GUARD_LEFT_UP;                                                       \
        REAL(id)(place, value);                                                                    \
    }
JUMP_WRAPPERS(DEFINE_JUMP, DEFINE_JUMP)

WRAPPERS_EXPORT(JUMP_WRAPPERS)
