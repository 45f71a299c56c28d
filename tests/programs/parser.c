/* Stands in for ./app, ./server and the like in the manual's commands, and has the functions,
 * variables, threads and locks that they name. Given "forever", it runs until it is killed. */
#include "../../include/sonde/mark.h"
#include "burn.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct {
    int id;
} Request;

static pthread_mutex_t queue_lock = PTHREAD_MUTEX_INITIALIZER;
static void *volatile block;

NOINLINE static void solve(void)
{
    burn(20);
}

NOINLINE static void parse(const Request *req, int len, const char *name)
{
    int file = open("/dev/null", O_WRONLY);
    if (write(file, name, strlen(name)) < 0)
        abort();
    close(file);
    pthread_mutex_lock(&queue_lock);
    usleep(20000);
    for (int i = 0; i < 200000; i++)
        free(block = malloc(len + req->id));
    block = malloc(1 << 18);
    pthread_mutex_unlock(&queue_lock);
    solve(); /* parse:12 */
    KEEP_FRAME();
}

static void *work(void *unused)
{
    pthread_setname_np(pthread_self(), "worker");
    for (int i = 0; i < 3; i++) {
        SONDE_MARK_SCOPE("request");
        parse(&(Request){i}, 100 * (i + 1), "xylophone");
    }
    return unused;
}

int main(int argc, char **argv)
{
    while (argc > 1 && strcmp(argv[1], "forever") == 0)
        solve();
    pthread_t other;
    pthread_create(&other, NULL, work, NULL);
    work(NULL);
    return pthread_join(other, NULL);
}
