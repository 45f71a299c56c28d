/* usage: matvec [ROUNDS]
 * Multiplies a matrix by a vector on four threads, in two ways. Both do the same arithmetic, but
 * one walks memory in order and the other strides across it. A profile shows what that costs. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    SIZE = 2048,
    THREADS = 4,
    SHARE = SIZE / THREADS
};

typedef struct {
    double by_rows[SIZE][SIZE];
    double by_columns[SIZE][SIZE];
    double vector[SIZE];
} Problem;

typedef struct {
    pthread_t thread;
    const Problem *problem;
    int first_row;
    long rounds;
    double checksum;
} Worker;

static double dot_product(const double *values, size_t stride, const double *vector)
{
    double sum = 0;
    for (size_t i = 0; i < SIZE; i++)
        sum += values[i * stride] * vector[i];
    return sum;
}

static __attribute__((noinline)) void multiply_in_order(Worker *worker)
{
    const Problem *problem = worker->problem;
    for (int row = worker->first_row; row < worker->first_row + SHARE; row++)
        worker->checksum += dot_product(problem->by_rows[row], 1, problem->vector);
}

static __attribute__((noinline)) void multiply_strided(Worker *worker)
{
    const Problem *problem = worker->problem;
    const double *cells = (const double *)problem->by_columns;
    for (int row = worker->first_row; row < worker->first_row + SHARE; row++)
        worker->checksum += dot_product(cells + row, SIZE, problem->vector);
}

static void *work(void *argument)
{
    Worker *worker = argument;
    for (long round = 0; round < worker->rounds; round++) {
        multiply_in_order(worker);
        multiply_strided(worker);
    }
    return NULL;
}

static __attribute__((noinline)) void fill(Problem *problem)
{
    for (int i = 0; i < SIZE; i++) {
        problem->vector[i] = 1.0 / (i + 1);
        for (int j = 0; j < SIZE; j++) {
            problem->by_rows[i][j] = (2 * i + j) % 7;
            problem->by_columns[i][j] = (2 * j + i) % 7;
        }
    }
}

int main(int argc, char **argv)
{
    static Problem problem;
    fill(&problem);

    long rounds = argc > 1 ? strtol(argv[1], NULL, 10) : 50;
    Worker workers[THREADS];
    for (int i = 0; i < THREADS; i++) {
        workers[i] = (Worker){.problem = &problem, .first_row = i * SHARE, .rounds = rounds};
        if (pthread_create(&workers[i].thread, NULL, work, &workers[i]) != 0) {
            fputs("matvec: cannot start a thread\n", stderr);
            exit(1);
        }
    }

    double checksum = 0;
    for (int i = 0; i < THREADS; i++) {
        pthread_join(workers[i].thread, NULL);
        checksum += workers[i].checksum;
    }
    printf("%ld rounds on a %d x %d matrix: checksum %.6g\n", rounds, SIZE, SIZE, checksum);
    return 0;
}
