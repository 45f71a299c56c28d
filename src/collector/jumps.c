/* A signal handler that has stopped its thread in the collector may leave by longjmp, and then
 * nothing lowers the guard. But a jump may also stay within the handler, or go to a coroutine that
 * later jumps back. The stopped call then goes on, and must find its thread's state as it was. */
#include "collector/heap.h"
#include "collector/internal.h"
#include "collector/registers.h"
#include "collector/wrappers.h"

/* Whether the jump goes to a caller of that frame, as far as addresses can tell. */
static bool discards(Walker *walker, uintptr_t frame, uintptr_t target)
{
    uintptr_t here = (uintptr_t)__builtin_frame_address(0);
    /* An alternate stack may be a local variable of some outer frame. */
    bool may_stay_in_handler = frame < here && here <= target;
    return frame < target && !may_stay_in_handler && walker_is_on_own_stack(walker, frame) &&
           walker_is_on_own_stack(walker, target);
}

static void precede_jump(const void *place)
{
    heap_leave_allocator();
    if (LIKELY(!collector_guard) || !current_thread)
        return;
    int saved_errno = errno;
    if (discards(current_thread->walker, collector_guard, registers_jump_target(place))) {
        walker_forget_rules();
        collector_guard = 0;
    }
    errno = saved_errno;
}

#define DEFINE_JUMP(id)                                                                            \
    static void wrap_##id(void *place, int value)                                                  \
    {                                                                                              \
        precede_jump(place);                                                                       \
        REAL(id)(place, value);                                                                    \
    }
JUMP_WRAPPERS(DEFINE_JUMP, DEFINE_JUMP)

WRAPPERS_EXPORT(JUMP_WRAPPERS)
