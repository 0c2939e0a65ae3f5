/* A mock of Pyroscope's /ingest route, on a thread. It applies the rules and default limits of the
 * real server's source, and answers in its words. */
#ifndef TESTS_WEB_PYROSCOPE_MOCK_H
#define TESTS_WEB_PYROSCOPE_MOCK_H

#include <pthread.h>
#include <stdatomic.h>

#include "tests/web/pprof_reader.h"

#define MOCK_MOST_PROFILES 1024

typedef struct {
    char head[1024];
    char series[512];
    pprof_facts facts;
} mock_profile;

typedef struct {
    char url[64];
    unsigned port;
    atomic_int forced_status; /* while it is not 0, every request gets it */
    atomic_bool storage_is_away;
    atomic_size_t burst_bytes;  /* if not 0, an operator's limit below the default */
    atomic_size_t requests;     /* that were answered */
    atomic_size_t broken_rules; /* requests that were refused, and not by force */
    atomic_size_t count;
    mock_profile stored[MOCK_MOST_PROFILES];
    int listener;
    pthread_t thread;
} pyroscope_mock;

/* The mock's memory lives until the test ends. */
pyroscope_mock *mock_start(void);
void mock_stop(pyroscope_mock *mock);

/* The sum over the stored profiles that have this sample type. */
uint64_t mock_total(const pyroscope_mock *mock, const char *type);

#endif
