/* Hands a turn between two threads through a condition variable. It is valid as C and as C++.
 *
 * With OLD_VERSION it uses libc's first condition variables, which hold only a pointer. A call that
 * reached another version would hang or crash. */
#include <pthread.h>
#include <stdio.h>

#ifdef OLD_VERSION
__asm__(".symver pthread_cond_init, pthread_cond_init@" OLD_VERSION);
__asm__(".symver pthread_cond_wait, pthread_cond_wait@" OLD_VERSION);
__asm__(".symver pthread_cond_signal, pthread_cond_signal@" OLD_VERSION);
#endif

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t condition;
static int turns;

static void take_turns(int parity)
{
    pthread_mutex_lock(&mutex);
    for (int i = 0; i < 100; i++) {
        while (turns % 2 != parity)
            pthread_cond_wait(&condition, &mutex);
        turns++;
        pthread_cond_signal(&condition);
    }
    pthread_mutex_unlock(&mutex);
}

/* The first pthread_create of i386 knows a shorter kind of attributes, without this size. */
static void *partner(void *stack_size)
{
    pthread_attr_t attributes;
    pthread_getattr_np(pthread_self(), &attributes);
    pthread_attr_getstacksize(&attributes, (size_t *)stack_size);
    take_turns(1);
    return NULL;
}

int main(void)
{
    pthread_cond_init(&condition, NULL);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 256 * 1024);
    pthread_t thread;
    size_t stack_size = 0;
    pthread_create(&thread, &attributes, partner, &stack_size);
    take_turns(0);
    pthread_join(thread, NULL);
    printf("%d turns, %zu KiB of stack\n", turns, stack_size / 1024);
    return 0;
}
