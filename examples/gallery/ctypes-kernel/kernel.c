/* Sum the rows of a matrix on several threads. */

#include <pthread.h>
#include <stdatomic.h>

struct share {
    const float *points;
    _Atomic float *total;
    long first, last, width;
};

static void *add_rows(void *argument) {
    const struct share *share = argument;
    for (long row = share->first; row < share->last; row++) {
        for (long column = 0; column < share->width; column++) {
            _Atomic float *sum = &share->total[column];
            float value = share->points[row * share->width + column];
            float seen = atomic_load(sum);
            while (!atomic_compare_exchange_weak(sum, &seen, seen + value)) {
            }
        }
    }
    return 0;
}

void pool(const float *points, _Atomic float *total, long rows, long width, int threads) {
    pthread_t workers[threads];
    struct share shares[threads];
    for (int i = 0; i < threads; i++) {
        shares[i] = (struct share){points, total, rows * i / threads, rows * (i + 1) / threads, width};
        pthread_create(&workers[i], 0, add_rows, &shares[i]);
    }
    for (int i = 0; i < threads; i++) {
        pthread_join(workers[i], 0);
    }
}
