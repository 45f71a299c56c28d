/* 64 threads that allocate, lock, write, fork, and load and unload a library, all at once. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    THREADS = 64,
    ROUNDS = 4
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t barrier;
static long total;

static int ask_child(int number)
{
    pid_t child = fork();
    if (child == 0) {
        char *volatile text = strdup("child");
        _exit(number % 7 + (int)strlen(text));
    }
    int status;
    return waitpid(child, &status, 0) == child ? WEXITSTATUS(status) : -1000;
}

static long ask_library(int number)
{
    void *library = dlopen("libm.so.6", RTLD_NOW);
    double (*root)(double) = dlsym(library, "sqrt");
    long answer = (long)root(number * number);
    dlclose(library);
    return answer;
}

static void *work(void *data)
{
    int number = (int)(long)data;
    pthread_barrier_wait(&barrier);
    for (int round = 0; round < ROUNDS; round++) {
        long sum = ask_library(number) + (round == number % ROUNDS ? ask_child(number) : 0);
        FILE *file = fopen("/dev/null", "w");
        for (int i = 0; i < 200; i++) {
            char *text;
            sum += asprintf(&text, "%d", i * number);
            fputs(text, file);
            free(text);
        }
        fclose(file);
        pthread_mutex_lock(&mutex);
        total += sum;
        pthread_mutex_unlock(&mutex);
    }
    return NULL;
}

int main(void)
{
    pthread_t threads[THREADS];
    pthread_barrier_init(&barrier, NULL, THREADS);
    for (long i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, work, (void *)i);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    printf("%ld\n", total);
    return 0;
}
